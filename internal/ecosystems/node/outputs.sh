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
