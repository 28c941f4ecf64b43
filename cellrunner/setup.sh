# Runs the --setup command, "$1", in its box. PIP_TARGET names the workspace's .deps.

# Only npm's command line can move a local install, and npm then looks for the manifest there too.
npm() {
	for file in package.json package-lock.json; do
		[ ! -f "$file" ] || cp "$file" "$PIP_TARGET/"
	done
	command npm --prefix "$PIP_TARGET" "$@"
}

mkdir -p "$PIP_TARGET" && (eval "$1") || exit

# pip replaces a package in a target folder but leaves its old metadata, which misreports the version.
cd "$PIP_TARGET" && ls -td -- *.dist-info 2>/dev/null | while read -r info; do
	project=${info%-*.dist-info}
	case "$newer/" in */"$project"/*) rm -rf -- "$info" ;; esac
	newer="$newer/$project"
done
