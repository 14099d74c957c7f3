# own_python gives the workspace a Python that it can install into. It is no venv, so --user,
# --system and tools that make venvs behave as on a CI runner: Python takes the folder above its
# program for its prefix, and finds the shared library there through links.
own_python() {
	local shared=$1 own=$2 libs lib version name
	[ ! -e "$own/.complete" ] || return 0
	libs=("$shared"/lib/python+([0-9]).+([0-9])/os.py)
	lib=$(readlink -e "${libs[0]%/*}")
	version=${lib##*/python}
	rm -rf "$own"
	mkdir -p "$own"/{bin,"lib/python$version/site-packages"}
	cp --reflink=auto "$shared/bin/python$version" "$own/bin" &
	local seeds=("$lib"/site-packages/pip*)
	case $version in 2.* | 3.? | 3.1[01]) seeds=("$lib"/site-packages/*) ;; esac
	cp -R --preserve=timestamps --reflink=auto "${seeds[@]}" "$own/lib/python$version/site-packages"
	wait $!
	ln -s "$shared"/lib/!(python*) "$own/lib"
	ln -s "$lib"/!(site-packages) "$own/lib/python$version"
	for name in "$shared"/include/python*; do
		mkdir -p "$own/include/${name##*/}"
		ln -s "$name"/* "$own/include/${name##*/}"
	done
	ln -s "$shared"/bin/python*-config "$own/bin"
	for name in "" "${version%.*}"; do
		ln -s "python$version" "$own/bin/python$name"
	done
	for name in "" "${version%.*}" "$version"; do
		printf '#!%s\nimport runpy\nrunpy.run_module("pip", run_name="__main__")\n' "$own/bin/python$version" >"$own/bin/pip$name"
	done
	chmod +x "$own"/bin/pip*
	: >"$own/.complete"
}
