#!/bin/sh
# A Cursor from before ACP, as its manual describes it. It notes its arguments in $HOME/args.
case $1 in
--version) echo 2025.09.18-7ae6800 && exit ;;
acp) echo 'Start the Cursor Agent' && exit ;;
esac
echo "$*" >>"$HOME/args"
prompt=$(cat)
echo '{"type":"system","subtype":"init","session_id":"'"$(cat "$HOME/id")"'","model":"auto"}'
case $prompt in *Hang*)
  echo '{"type":"assistant","message":{"content":[{"type":"text","text":"Hm. "}]}}'
  exec sleep 600
  ;;
esac
cat <<END
{"type":"user","message":{"content":[{"type":"text","text":"$prompt"}]}}
{"type":"tool_call","subtype":"started","call_id":"a","tool_call":{"readToolCall":{"args":{"path":"/note.txt"}}}}
{"type":"tool_call","subtype":"completed","call_id":"a","tool_call":{"readToolCall":{"args":{"path":"/note.txt"},"result":{"success":{"content":"seven sheep"}}}}}
{"type":"tool_call","subtype":"completed","call_id":"b","tool_call":{"shellToolCall":{"args":{"command":"false"},"result":{"rejected":{"reason":"user denied permission"}}}}}
{"type":"assistant","message":{"content":[{"type":"text","text":"Baa."}]}}
{"type":"result","subtype":"success","is_error":false,"result":"Baa.","usage":{"inputTokens":100,"outputTokens":10}}
END
