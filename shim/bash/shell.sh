# Turns an interactive bash into the lasting shell. shim/PROTOCOL.md describes what the host sends.
#
# Only an interactive bash can drop all that it is running and go on: it does so on SIGINT. That is how
# an interrupt, `exit` and `set -e` end a cell and leave the shell. Where bash exits all the same, as on
# a syntax error under `set -e`, it saves its state in the file $1 for the next shell.
#
# The host sources cell.sh to run a cell. In a sourced file an interactive bash reports no jobs, and `return`
# works. That file has one line, so that a cell's lines keep their numbers and `set -v` shows no other.

# Prompts and job reports go nowhere. Each cell gets the two pipes back.
exec 61>&1 62>&2 >/dev/null 2>&1
set +o history +o histexpand -o errtrace
unset HISTFILE MAILCHECK PROMPT_COMMAND TMOUT

__kern_dir=${BASH_SOURCE[0]%/*} __kern_saved=$1
__kern_running='' __kern_status='' __kern_options=''

# Takes the tag of the cell's processes, and its code. Traps that a cell has set are left alone.
__kern_begin() {
    builtin local traps options
    traps=$(builtin trap -p ERR EXIT)$'\n'
    [[ $traps == *$' ERR\n'* ]] || builtin trap -- '{ __kern_failed "$?"; } 2>/dev/null' ERR
    [[ $traps == *$' EXIT\n'* ]] || builtin trap -- '{ __kern_exiting; } 2>/dev/null' EXIT
    builtin trap -- '{ __kern_leave 130; } 2>/dev/null' URG
    builtin ulimit -S -x "$1"
    options=${__kern_options//e/}
    __kern_code=${options:+builtin set -$options$'\n'}$2 __kern_status=''
}

# Turns off the options that would end the shell, or trace or export this file, until the next cell.
__kern_pause() {
    [[ -n $__kern_running ]] || builtin return 0
    builtin set --
    [[ ! -o allexport ]] || builtin set -- "$@" a
    [[ ! -o errexit ]] || builtin set -- "$@" e
    [[ ! -o verbose ]] || builtin set -- "$@" v
    [[ ! -o xtrace ]] || builtin set -- "$@" x
    builtin set +aevx
    __kern_options=${1-}${2-}${3-}${4-} __kern_running=''
}

# Ends the running cell with a status.
__kern_leave() {
    [[ -n $__kern_running ]] || builtin return 0
    __kern_pause
    __kern_status=$1
    builtin trap - INT
    builtin kill -INT $$
}

__kern_failed() {
    if [[ -o errexit && $BASHPID == "$$" ]]; then __kern_leave "$1"; fi
}

# Answers the host. Takes the request's id, and the status of the cell's last command.
__kern_end() {
    __kern_pause
    __kern_code=''
    builtin unset TMOUT
    builtin printf '\n%s %s\n' "$1" "${__kern_status:-$2}" >&0
}

exit() {
    {
        builtin local status=${1-$?}
        [[ $status =~ ^[-+]?[0-9]+$ ]] || status=2
        [[ $BASHPID == "$$" ]] && __kern_leave $((status & 255))
    } 2>/dev/null
    builtin exit "$status"
}

# A child that is interrupted just after its fork still has the shell's traps.
__kern_exiting() {
    if [[ $BASHPID == "$$" ]]; then __kern_save >|"$__kern_saved"; fi
}

# Prints the commands that give another shell this one's state.
__kern_save() {
    __kern_pause
    builtin local __kern_name IFS=$'\n'
    builtin shopt -p
    builtin declare -f
    builtin alias -p
    builtin umask -p
    builtin printf 'builtin cd -- %q\n__kern_options=%q\n' "$PWD" "$__kern_options"
    builtin echo 'builtin unset -v $(builtin compgen -e)'
    for __kern_name in $(builtin compgen -v); do
        case $__kern_name in
        __kern_* | BASH | BASH_* | BASHPID | EPOCH* | FUNCNAME | GROUPS | HISTCMD | IFS | LINENO | PIPESTATUS | RANDOM | SRANDOM | _) ;;
        *) builtin declare -p "$__kern_name" ;;
        esac
    done
    builtin set +o
    builtin echo '__kern_status=0'
}

# Takes a kind of name, as compgen has it, and its start.
__kern_complete() {
    builtin local match
    builtin compgen -A "$1" -- "$2" | while IFS= builtin read -r match; do
        [[ $1 != file || ! -d $match ]] || match+=/
        [[ $match == __kern_* ]] || builtin printf '%s\n' "$match"
    done
}

__kern_check() {
    builtin local said
    said=$(builtin printf '%s\n' "$1" | LC_ALL=C "$BASH" -O extglob -n 2>&1) || builtin true
    if [[ $said == *end?of?file* || $said == *'unexpected EOF'* || $1 == *\\ ]]; then
        builtin echo incomplete
    elif [[ -n $said ]]; then
        builtin echo invalid
    else
        builtin echo complete
    fi
}

# The status says whether this shell has the whole state of the one before.
__kern_status=1
if [[ -s $__kern_saved ]]; then
    # A shell that was killed while it saved has left only a part.
    if [[ $(<"$__kern_saved") == *$'\n__kern_status=0' ]]; then builtin source "$__kern_saved"; fi
    builtin : >|"$__kern_saved"
fi
