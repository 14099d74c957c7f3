#!/bin/bash
# Keeps a copy of what "go test" prints, which a formatter or a file may keep from the console.
PATH=:$PATH: PATH=${PATH//":${0%/*}:"/:} PATH=${PATH:1:-1}
[[ $1 == test && -d $SAG_SESSIONS ]] || exec go "$@"
go "$@" | tee -a "$SAG_SESSIONS/printed.go.txt"
exit "${PIPESTATUS[0]}"
