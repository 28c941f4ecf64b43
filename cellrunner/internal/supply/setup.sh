# Runs the --setup command, "$1", in its box. PIP_TARGET names the workspace's .deps.

# Only npm's command line can move a local install, and npm then looks for the manifest there too.
npm() {
	for file in package.json package-lock.json; do
		if [ -L "$file" ]; then # it could lead to the index credentials, which only this box has
			echo "$file is a link, which the set-up does not follow; put the file itself in the workspace" >&2
			return 1
		fi
		[ ! -f "$file" ] || { rm -f "$PIP_TARGET/$file" && cp -P "$file" "$PIP_TARGET/"; } || return
	done
	command npm --prefix "$PIP_TARGET" "$@"
}

# Before 3.11, Python ignores PYTHONSAFEPATH, and `-m pip` would run a pip.py that a cell left in the workspace.
safe_python() {
	[ "$2" = -m ] || { command "$@"; return; }
	program=$1
	shift 2
	command "$program" -c 'import sys
sys.path[:] = filter(None, sys.path)
del sys.argv[0]
import runpy
runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)' "$@"
}
python() { safe_python python "$@"; }
python3() { safe_python python3 "$@"; }

(eval "$1") || exit

# pip replaces a package in a target folder but leaves its old metadata, which misreports the version.
cd "$PIP_TARGET" && ls -td -- *.dist-info 2>/dev/null | while read -r info; do
	project=${info%-*.dist-info}
	case "$newer/" in */"$project"/*) rm -rf -- "$info" ;; esac
	newer="$newer/$project"
done
