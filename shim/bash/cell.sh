[[ $__kern_options != *e* ]] || builtin set -e; __kern_running=1; builtin eval -- "$__kern_code"
# That runs one cell, from the first line so that the cell's lines keep their numbers.
# In a file that it sources, an interactive bash reports no jobs, and `return` works.
