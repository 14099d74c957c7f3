gradle=$(type -P gradle) || gradle="bash $root/gradlew"
: >"$tools/settings.gradle"
printf '%s\n' 'repositories { mavenCentral() }' 'configurations { tools { transitive = false } }' \
	"dependencies { tools 'org.jacoco:org.jacoco.agent:$jacoco:runtime', 'org.jacoco:org.jacoco.cli:$jacoco:nodeps' }" \
	'task fetch { doLast { copy { from configurations.tools; into projectDir } } }' >"$tools/build.gradle"
$gradle -q -p "$tools" fetch || exit
