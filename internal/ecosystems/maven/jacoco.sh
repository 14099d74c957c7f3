mvn=$(type -P mvn) || mvn="bash $root/mvnw"
needs() { echo "<dependency><groupId>org.jacoco</groupId><artifactId>org.jacoco.$1</artifactId><version>$jacoco</version><classifier>$2</classifier></dependency>"; }
printf '%s\n' '<project><modelVersion>4.0.0</modelVersion><groupId>sag</groupId><artifactId>tools</artifactId><version>1</version>' \
	"<dependencies>$(needs agent runtime)$(needs cli nodeps)</dependencies></project>" >"$tools/pom.xml"
(cd "$tools" && $mvn -B -q dependency:copy-dependencies -DexcludeTransitive -DoutputDirectory=.) || exit
