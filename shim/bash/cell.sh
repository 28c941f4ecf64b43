[[ $__kern_options != *e* ]] || builtin set -e; __kern_running=1; builtin eval -- "$__kern_code"
