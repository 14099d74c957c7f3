serve() {
	once true
	MINIO_BROWSER=off MINIO_UPDATE=off exec minio server --certs-dir "$folder/certs" --address "127.0.0.1:$port" "$data"
}

ready() { answers 'GET /minio/health/cluster HTTP/1.0\r\n\r\n' '^HTTP/1\.. 200'; }
