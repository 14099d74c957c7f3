autoScalaLibrary := false
libraryDependencies += "com.github.sbt" % "junit-interface" % "0.13.3" % Test
