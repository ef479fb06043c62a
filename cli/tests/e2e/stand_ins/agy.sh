#!/bin/sh
# An `agy` from before ACP, as public accounts describe it. It notes its arguments in $HOME/args.
case $1 in
--version) echo 1.2.5 && exit ;;
--help) echo 'Usage of agy: --conversation --model' && exit ;;
esac
echo "$*" >>"$HOME/args"
turns=0
while read -r line; do
  [ $turns != 0 ] || echo '{"event":"init","conversation_id":"'"$(cat "$HOME/id")"'","init":{"model":"gemini"}}'
  turns=$((turns + 1))
  case $line in *Hang*)
    echo '{"event":"step_update","step_update":{"step_index":1,"state":"ACTIVE","step_type":"agent_response","text_delta":"Hm. "}}'
    exec sleep 600
    ;;
  esac
  cat <<END
{"event":"step_update","step_update":{"step_index":0,"state":"DONE","step_type":"user_input"}}
{"event":"step_update","step_update":{"step_index":1,"state":"ACTIVE","step_type":"tool","tool_name":"view_file","tool_info":{"parameters":{"AbsolutePath":"/note.txt"}}}}
{"event":"step_update","step_update":{"step_index":1,"state":"DONE","step_type":"tool","tool_name":"view_file","tool_info":{"output":"seven sheep"}}}
{"event":"step_update","step_update":{"step_index":2,"state":"ERROR","step_type":"tool","tool_name":"run_command","tool_info":{"parameters":{"CommandLine":"false"},"error":{"message":"user denied permission"}}}}
{"event":"step_update","step_update":{"step_index":3,"state":"DONE","step_type":"agent_response","text_delta":"Baa.","usage":{"input_tokens":100,"output_tokens":10}}}
{"event":"result","result":{"status":"SUCCESS","response":"Baa.","usage":{"input_tokens":${turns}00,"output_tokens":${turns}0}}}
END
done
