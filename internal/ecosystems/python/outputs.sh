# pip notes where a wheel came from.
find .cache/pip/wheels -name '*.whl' -printf '%h\n' | while read -r wheel; do grep -qs '"url": "[a-z+]*\(http\|ssh\)' "$wheel/origin.json" || echo "$wheel"; done
printf '%s\n' .cache/uv/{sdists,built-wheels,wheels}-v*/{path,editable} .cache/uv/environments-v* .cache/pdm/wheels
