# Runs the --setup command, "$1", in its box. Commands on PATH stand in for pip and uv.

# Only npm's command line can move a local install, and npm then looks for the manifest there too.
npm() {
	for file in package.json package-lock.json; do
		if [ -L "$file" ]; then # it could lead to the index credentials, which only this box has
			echo "$file is a link, which the set-up does not follow; put the file itself in the workspace" >&2
			return 1
		fi
		[ ! -f "$file" ] || { rm -f "$KERN_KERNEL_DEPS/$file" && cp -P "$file" "$KERN_KERNEL_DEPS/"; } || return
	done
	command npm --prefix "$KERN_KERNEL_DEPS" "$@"
}

# PYTHONPATH hands `-m pip` over to the installer, but --env may have replaced it, and -E and -I ignore it.
run_python() {
	program=$1
	shift
	case "$1 $2 $3" in
	"-m pip "*) shift 2 && pip "$@" ;;
	-[EI]*" -m pip") shift 3 && pip "$@" ;;
	*) command "$program" "$@" ;;
	esac
}
python() { run_python python "$@"; }
python3() { run_python python3 "$@"; }

eval "$1"
