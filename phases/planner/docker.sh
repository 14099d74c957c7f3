#!/bin/bash
# enter FOLDER WORKDIR NAME=VALUE... COMMAND...
enter() {
  local word words=()
  for word in "${@:3}"; do [[ $2 == /?* && $word/ == "$2"/* ]] && words+=("$1${word#"$2"}") || words+=("$word"); done
  cd "$1" && PATH=$PATH:$1/node_modules/.bin exec env "${words[@]}"
}
[[ $0 != *-compose && $1 != compose ]] || compose=yes
[[ " $* " =~ \ (-d|--detach|--wait)\  || " $* " != *' up '* ]] || verb=attached
for (( ; $#; )); do
  case $verb:$1 in
  CASES
  CHORES) exit 0 ;;
  OF_COMPOSE) [[ $compose ]] && exit 0 ;;
  :ps) echo 'running (healthy)'; exit ;;
  :inspect) [[ $* == *.Running* ]] && echo true || echo healthy; exit ;;
  :run | :exec) verb=$1 ;;
  ?*:-e | ?*:--env) shift; [[ $1 != *=* ]] || given+=("$1") ;;
  esac
  shift
done
echo 'Cannot connect to the Docker daemon: the sandbox has none' >&2
exit 1
