package rust

import "github.com/sag/sag/ledger/tooling"

var apps = tooling.Apps{
	Starts: []tooling.Start{{
		Files: []string{"src/main.rs"}, Shows: `\bfn (?:main|rocket)\b`,
		Code: ".rs", Uses: `TcpListener::bind|HttpServer::new|\b(?:axum|warp)::[sS]erve|\brocket::build|tiny_http`, Command: "cargo run",
	}},
	Commands: `cargo run`,
}
