#!/bin/bash
# Has "go test" write its events into a session, wherever its output goes. That stays the text of "go test -v".
folder=${0%/bin/*}
PATH=:$PATH: PATH=${PATH//":$folder/bin:"/:} PATH=${PATH:1:-1}
# A Makefile may put $(GOFLAGS) on the command line, where SAG's part of it is an error for all but "go test".
words=()
while (($#)); do
	[[ $1 == -test.v=true && $2 == -count=1 ]] && shift || words+=("$1")
	shift
done
set -- "${words[@]}"

before=() directory=.
[[ $1 == -C ]] && before=("$1" "$2") directory=$2 && shift 2
[[ $1 == -C=* ]] && before=("$1") directory=${1#-C=} && shift
[[ $1 == test && $SAG_SESSIONS ]] || exec go "${before[@]}" "$@"
before+=(test) && shift
[[ $1 == -C ]] && before+=("$1" "$2") directory=$2 && shift 2
[[ $1 == -C=* ]] && before+=("$1") directory=${1#-C=} && shift

# These run no test, or print results that are meant to be read as they are.
flags=" $GOFLAGS ${*/#--/-} " flags="${flags%% -args *} "
[[ $flags =~ \ -(c|n|i|h|help|list|json=false)[\ =] ]] && exec go "${before[@]}" "$@"

# What tests start is not counted, and has the project's own flags.
session=$SAG_SESSIONS/${EPOCHREALTIME/,/.}-$$.go.jsonl own=$SAG_SESSIONS/gotestsum.go.json
export SAG_SESSIONS=
GOFLAGS=${GOFLAGS/-test.v=true -count=1} GOFLAGS=${GOFLAGS# }
[[ $GOFLAGS ]] || unset GOFLAGS
[[ $GOFLAGS == *-count=* ]] || before+=(-count=1)
[[ $SAG_SELECT_GO ]] && before+=("-run=^($SAG_SELECT_GO)\$")
format=json retry=false
[[ $flags =~ \ -json[\ =] ]] || before+=(-json) format=text
read -r parent <"/proc/$PPID/comm"
[[ $parent == gotestsum && $flags == *" -test.run=^"* ]] && retry=true

module=$(cd -- "$directory" 2>/dev/null && pwd -P)
while [[ $module && ! -f $module/go.mod ]]; do module=${module%/*}; done
go "${before[@]}" "$@" | command -p env -i /usr/bin/perl "$folder/lib/events.pl" "$session" "${module:-$(pwd -P)}" "$format" "$retry"
status=${PIPESTATUS[0]}
printf '{"event":"end"}\n{"event":"exit","exit":%d}\n' "$status" >>"$session"
# gotestsum's own copy is for the calls that do not come through here.
[[ $parent != gotestsum ]] || command -p rm -f "$own"
exit "$status"
