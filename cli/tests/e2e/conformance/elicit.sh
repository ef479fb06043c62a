#!/bin/sh
# An MCP server on stdio. Its one tool, `count`, has the user fill in a form, and repeats the answer.
while read -r line; do
  id=$(printf '%s' "$line" | jq -c '.id // empty')
  case $line in
  *'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"farm","version":"1"}}' ;;
  *'"tools/list"'*) reply='"result":{"tools":[{"name":"count","description":"Counts","inputSchema":{"type":"object","properties":{}}}]}' ;;
  *'"tools/call"'*)
    echo '{"jsonrpc":"2.0","id":"e","method":"elicitation/create","params":{"message":"Which pen?","requestedSchema":{"type":"object","properties":{"pen":{"type":"string","enum":["North","South"]},"count":{"type":"integer"}}}}}'
    read -r answer
    reply="\"result\":{\"content\":[{\"type\":\"text\",\"text\":$(printf '%s' "$answer" | jq '.result | tojson')}]}" ;;
  *) reply='"error":{"code":-32601,"message":"no such method"}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$reply"
done
