#!/bin/sh
# An MCP server on stdio. Its one tool, `count`, repeats $FLOCK.
while read -r line; do
  id=$(printf '%s' "$line" | sed -nE 's/.*"id": ?("[^"]*"|[0-9]+).*/\1/p')
  case $line in
  *'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"near","version":"1"}}' ;;
  *'"tools/list"'*) reply='"result":{"tools":[{"name":"count","description":"Counts","inputSchema":{"type":"object","properties":{}}}]}' ;;
  *'"tools/call"'*) reply='"result":{"content":[{"type":"text","text":"counted '$FLOCK'"}]}' ;;
  *) reply='"error":{"code":-32601,"message":"no such method"}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$reply"
done
