# Maven notes each download after it, with the repository's name.
find .m2/repository -type f \( -name '*.pom' -o -name '*.jar' -o -name _remote.repositories \) -printf '%T@\t%f\t%h\n' |
	awk -F '\t' '$2 == "_remote.repositories" { noted[$3] = $1; next } $1 > made[$3] { made[$3] = $1 }
		END { for (folder in made) if (made[folder] > noted[folder]) print folder }'
grep -rl --include=_remote.repositories '^[^#].*>=$' .m2/repository | sed 's,/[^/]*$,,'
find .m2/repository -name maven-metadata-local.xml
# pip notes where a wheel came from.
find .cache/pip/wheels -name '*.whl' -printf '%h\n' | while read -r wheel; do grep -qs '"url": "[a-z+]*\(http\|ssh\)' "$wheel/origin.json" || echo "$wheel"; done
printf '%s\n' .cache/uv/{sdists,built-wheels,wheels}-v*/{path,editable} .cache/uv/environments-v* .cache/pdm/wheels
# npm serves a packed file by the hash in the lock file.
grep -rl '"key":"pacote:tarball:file:' .npm/_cacache/index-v5 | while read -r entry; do
	echo "$entry"
	grep -o '"integrity":"sha512-[^"]*' "$entry" | while read -r hash; do
		hash=$(base64 -d <<<"${hash#*-}" | od -An -v -tx1 | tr -d ' \n')
		echo ".npm/_cacache/content-v2/sha512/${hash:0:2}/${hash:2:2}/${hash:4}"
	done
done
printf '%s\0' .cache/yarn/v*/*/node_modules/{,@*/}*/.yarn-metadata.json | xargs -0 grep -LE '"reference": "[a-z+]*(https?|ssh|git)[:@]' | sed 's,/node_modules/.*,,'
printf '%s\n' .cache/yarn/v*/.tmp .yarn/berry/cache/*-file-*.zip pnpm-store/v*/{file,local}+*
# A workspace's packed crates come through a registry without a host.
printf '%s\n' .cargo/registry/{cache,src,index}/-*
