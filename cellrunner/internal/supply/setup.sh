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

# PYTHONPATH leads Python to the module that hands `-m pip` over to the installer, and that keeps the
# workspace off sys.path. -E, -I and -S skip that module, so this does the first, and -I the second.
run_python() {
	program=$1
	shift
	isolate= count=0 wants=
	for word; do
		count=$((count + 1))
		case $wants:$word in
		module:pip | :-mpip | :-[!-WXcm]*mpip) shift "$count" && pip "$@"; return ;;
		module:*) break ;;
		value:*) wants= && continue ;;
		:--*) continue ;;
		:-[WX]?*) continue ;;
		:-*[ES]*) isolate=-I ;;
		:-?*) ;;
		*) break ;;
		esac
		case $word in
		-*[WX]) wants=value ;;
		-*m) wants=module ;;
		-*c | -[cm]*) break ;;
		esac
	done
	command "$program" $isolate "$@"
}
python() { run_python python "$@"; }
python3() { run_python python3 "$@"; }
for minor in 9 10 11 12 13 14 15; do # a function's name cannot have a dot
	alias "python3.$minor=run_python python3.$minor"
done

eval "$1"
