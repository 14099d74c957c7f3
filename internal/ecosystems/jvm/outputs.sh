# Maven notes each download after it, with the repository's name.
find .m2/repository -type f \( -name '*.pom' -o -name '*.jar' -o -name _remote.repositories \) -printf '%T@\t%f\t%h\n' |
	awk -F '\t' '$2 == "_remote.repositories" { noted[$3] = $1; next } $1 > made[$3] { made[$3] = $1 }
		END { for (folder in made) if (made[folder] > noted[folder]) print folder }'
grep -rl --include=_remote.repositories '^[^#].*>=$' .m2/repository | sed 's,/[^/]*$,,'
find .m2/repository -name maven-metadata-local.xml
