package golang

import "github.com/sag/sag/ledger/tooling"

var apps = tooling.Apps{
	Starts: []tooling.Start{{
		Files: []string{"*.go", "cmd/*serve*/*.go", "cmd/api/*.go", "cmd/web/*.go", "cmd/app/*.go", "cmd/*.go", "cmd/*/*.go"}, Shows: `(?m)^func main\(\)`,
		Code: ".go", Uses: `\.ListenAndServe|\bhttp\.Serve(?:r\{|\()|\bnet\.Listen\(|\b(?:gin\.(?:Default|New)|echo\.New|fiber\.New)\(`, Command: "go run {dir}",
	}},
	Commands: `go run`,
}
