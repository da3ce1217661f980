#!/bin/bash
# Sourced by a test script whose first argument is mpirun.
mpirun=$1
support_directory=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT

# Usage: check_job success|failure PATTERN RANK_COUNT COMMAND [ARG...]
check_job() {
  "$support_directory/expect-output" "$1" "$2" "$support_directory/launch-ranks" "$mpirun" shm "${@:3}"
}

# Usage: check_same_output PATTERN DOZE RANK_COUNT COMMAND [ARG...]
# At least one output line must match PATTERN, and those lines must be equal with and without doze.
check_same_output() {
  local launch=(timeout 300 "$support_directory/launch-ranks" "$mpirun" shm "$3")
  "${launch[@]}" "${@:4}" >"$work_directory/without"
  "${launch[@]}" "$2" "${@:4}" >"$work_directory/with"
  diff <(grep -E "$1" "$work_directory/without") <(grep -E "$1" "$work_directory/with")
  grep -cE "$1" "$work_directory/with"
}
