#!/bin/sh
# A whole session over HTTP, on the fake agent. Its argument is the address that `drover web` prints.
set -eu
api="${1}api"

post() { curl --silent --show-error --fail-with-body "$api/$1" --data "$2"; }

session=$(post run "$(jq -n --arg dir "$PWD" '{
  agent: "fake", dir: $dir, prompt: {text: "Write a greeting."},
  scenario: {version: 1, turn: [{steps: [{write: {path: "hello.txt", content: "hi"}}, {say: "Written."}]}]}
}')" | jq -r .session_id)

# The stream ends when the session is removed.
curl --silent --no-buffer "$api/sessions/$session/events" | while read -r field event; do
  [ "$field" = data: ] || continue
  pick() { printf %s "$event" | jq -r "$1"; }
  case $(pick '.type + "/" + .subtype') in
  system/ask)
    echo "allowing $(pick .tool_name)"
    post answer "$(pick '{ask: .ask_id, decision: "allow"}')" >/dev/null
    ;;
  result/*)
    pick '.subtype + ": " + .result'
    post remove "$(pick '{session: .session_id}')" >/dev/null
    ;;
  esac
done
