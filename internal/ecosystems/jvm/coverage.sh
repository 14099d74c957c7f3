# Runs the step again under JaCoCo, whose two archives are in $tools.
# A build that runs JaCoCo itself has left its data, and would not start with a second agent.
mapfile -d '' data < <(find "$root" -type f -name '*.exec' \( -path '*/target/*' -o -path '*/build/*' \) -print0)
if [ ${#data[@]} = 0 ]; then
	data=("$tools/jacoco.exec")
	again JAVA_TOOL_OPTIONS="$JAVA_TOOL_OPTIONS -javaagent:$tools/org.jacoco.agent-$jacoco-runtime.jar=destfile=${data[0]},excludes=org.gradle.*:org.apache.maven.cli.*:groovy.*:org.codehaus.groovy.*"
fi
cd "$root" || exit
find . \( -name src -o -name .git -o -name buildSrc \) -prune -o -type d \( -path '*/target/classes' -o -path '*/build/classes/*/main' \) -prune -print |
	while IFS= read -r classes; do
		# Of a multi-release tree only the base classes are read: JaCoCo refuses two of one name.
		files=()
		for entry in "$classes"/*; do [ "${entry##*/}" = META-INF ] || files+=(--classfiles "$entry"); done
		mkdir -p "$out/$classes" &&
			java -jar "$tools/org.jacoco.cli-$jacoco-nodeps.jar" report "${data[@]}" "${files[@]}" --xml "$out/$classes/jacoco.xml"
	done
