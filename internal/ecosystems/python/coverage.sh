# Runs the step again under coverage.py. Its arguments are the project's packages.
python3 -m pip install -q --target "$tools/python" coverage || uv pip install -q --target "$tools/python" coverage || exit
source=$root
[ -d "$root/src" ] && source=$root/src
{
	printf '[run]\nbranch = true\nparallel = true\ndata_file = %s\n' "$tools/data"
	printf 'disable_warnings = no-data-collected, module-not-imported, module-not-measured\n'
	printf 'omit = */tests/*, */test/*\nsource_pkgs =\n'
	printf '  %s\n' "$@"
	printf '[paths]\nsource =\n  %s\n  */site-packages\n' "$source"
} >"$tools/coveragerc"
again SAG_COVERAGE="$tools"
export PYTHONPATH=$tools/python COVERAGE_RCFILE=$tools/coveragerc
python3 -m coverage combine && python3 -m coverage xml -i -o "$out/python.xml"
