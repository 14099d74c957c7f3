package services_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/bubblewrap"
	"github.com/sag/sag/sandbox/services"
	"github.com/sag/sag/sandbox/toolchain"
)

type vars = map[string]string

// A lab is a workspace on bubblewrap with a checkout, and Python's clients.
type lab struct {
	testing.TB
	services.Host
	driver sandbox.Driver
	env    vars
}

func newLab(t testing.TB, files vars, clients ...string) *lab {
	t.Helper()
	if testing.Short() {
		t.Skip("installs real servers")
	}
	l := &lab{TB: t, driver: testenv.Bubblewrap(t)}
	l.Host = services.Host{Workspace: testenv.Workspace(t, l.driver), Checkout: sandbox.Root + "/app"}
	for name, content := range files {
		l.must(sandbox.Run(t.Context(), l.Workspace, sandbox.Command{
			Argv: []string{"install", "-D", "-m", "644", "/dev/stdin", l.Checkout + "/" + name}, Stdin: strings.NewReader(content),
		}))
	}
	if len(clients) > 0 {
		python, err := toolchain.Provide(t.Context(), l.Workspace, ledger.Toolchain{Name: "python", Version: "3.12"}, nil)
		l.must(err)
		l.env, err = toolchain.Activate(t.Context(), l.Workspace, []ledger.Installation{python})
		l.must(err)
		l.run(append([]string{"python", "-m", "pip", "install", "--no-compile"}, clients...)...)
	}
	return l
}

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *lab) start(service ledger.Service) services.Started {
	l.Helper()
	started, err := l.Start(l.Context(), service)
	l.must(err)
	return started
}

func (l *lab) run(argv ...string) string {
	l.Helper()
	out, err := sandbox.Output(l.Context(), l.Workspace, sandbox.Command{Argv: argv, Env: l.env})
	l.must(err)
	return strings.TrimSpace(string(out))
}

func (l *lab) python(want, program string) {
	l.Helper()
	if got := l.run("python", "-c", program); got != want {
		l.Errorf("the client printed %q, want %q", got, want)
	}
}

// reopen ends the workspace's processes without warning, and opens it again.
func (l *lab) reopen() {
	l.Helper()
	l.must(l.Workspace.Close())
	ws, err := l.driver.Open(l.Context(), l.Workspace.Info().Name)
	l.must(err)
	l.Cleanup(func() { ws.Close() })
	l.Workspace = ws
}

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	l := newLab(t, vars{
		"db/1.sql": "create table tides as select 7 as cm;",
		"db/2.sh":  `psql -U "$POSTGRES_USER" -d "$POSTGRES_DB" -c 'insert into tides values (8)'`,
		"password": "it's\n", "broken.sql": "select nonsense;",
	}, "pg8000")
	db := ledger.Service{
		Name: "db", Image: "postgres:16-alpine", LocalPort: 6543, Command: []string{"postgres", "-c", "max_connections=33"},
		Env:    vars{"POSTGRES_USER": "ann", "POSTGRES_PASSWORD_FILE": "/run/secrets/db", "POSTGRES_DB": "sea-side"},
		Mounts: vars{"/docker-entrypoint-initdb.d": "db", "/run/secrets/db": "password"},
	}
	if got := l.start(db); !strings.HasPrefix(got.Server, "PostgreSQL 16.") || got.StandIn != "" {
		t.Errorf("started %+v", got)
	}
	const connect = `from pg8000.native import Connection, DatabaseError
def to(host, port, password="it's"): return Connection("ann", host, "sea-side", port, password)
`
	l.python("[[15]] [['33']]\n28P01", connect+`
print(to("localhost", 6543).run("select sum(cm) from tides"), to("db", 5432).run("show max_connections"))
to("db", 5432).run("insert into tides values (5)")
try: to("localhost", 6543, "wrong")
except DatabaseError as e: print(e.args[0]["C"])`)

	l.reopen()
	if running, err := l.List(t.Context()); err != nil || len(running) != 1 || running["db"] {
		t.Errorf("after Close: %v, %v", running, err)
	}
	l.start(db)
	l.start(db)
	l.python("[[20]]", connect+`print(to("db", 5432).run("select sum(cm) from tides"))`)

	for want, service := range map[string]ledger.Service{
		"port 6543 of the workspace's localhost is in use": {Name: "second", Image: "postgres:16", LocalPort: 6543},
		"set POSTGRES_PASSWORD":                            {Name: "open", Image: "postgres:16"},
		`column "nonsense" does not exist`: {
			Name: "broken", Image: "postgres:16", Env: vars{"POSTGRES_PASSWORD": "x"}, Mounts: vars{"/docker-entrypoint-initdb.d/a.sql": "broken.sql"},
		},
	} {
		if _, err := l.Start(t.Context(), service); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %q", service.Name, err, want)
		}
	}
	l.must(l.StopAll(t.Context()))
	var log strings.Builder
	if err := l.WriteLog(t.Context(), "db", &log); err != nil || !strings.HasSuffix(log.String(), "database system is shut down\n") {
		t.Errorf("the log: %s, %v", &log, err)
	}
}

func TestRedisAndValkey(t *testing.T) {
	t.Parallel()
	l := newLab(t, vars{"redis.conf": "port 1\nmaxmemory 77mb\n", "other.conf": ""}, "redis")
	cache := ledger.Service{Name: "cache", Image: "redis:7", Env: vars{"WORD": "open"}, Command: []string{"sh", "-c", "redis-server /etc/redis.conf --requirepass $WORD"},
		Mounts: vars{"/etc/redis.conf": "redis.conf"}}
	l.start(cache)
	got := l.start(ledger.Service{Name: "queue", Image: "valkey/valkey:8", LocalPort: 6380, Mounts: vars{"/etc/other.conf": "other.conf"}})
	if !strings.HasSuffix(got.StandIn, " stood in for valkey/valkey:8; it did not read other.conf") {
		t.Errorf("started %+v", got)
	}
	l.python("1 80740352 valkey", `from redis import Redis
cache = Redis("cache", password="open")
print(cache.incr("n"), cache.config_get("maxmemory")["maxmemory"], Redis("queue").info()["server_name"])`)
	l.must(l.Stop(t.Context(), "cache"))
	l.start(cache)
	l.python("2", `from redis import Redis; print(Redis(password="open").incr("n"))`)
	cache.Env = vars{"WORD": "changed"}
	l.start(cache)
	l.python("1", `from redis import Redis; print(Redis(password="changed").incr("n"))`)
}

func TestAForkHasItsOwnData(t *testing.T) {
	t.Parallel()
	l := newLab(t, vars{"init.sql": "create table tides as select 7 as cm;"})
	db := ledger.Service{Name: "db", Image: "postgres:16", Env: vars{"POSTGRES_PASSWORD": "dev"}, Mounts: vars{"/docker-entrypoint-initdb.d/init.sql": "init.sql"}}
	raise := func(want string) {
		t.Helper()
		l.start(db)
		if got := l.run("bash", services.ExecScript("db"), "psql", "-qtAc", "update tides set cm = cm + 1 returning cm"); got != want {
			t.Errorf("%s has %s, want %s", l.Workspace.Info().Name, got, want)
		}
	}
	raise("8")
	l.must(l.Workspace.Close())
	snapshots, origin := sandbox.Snapshots{Driver: l.driver, Dir: t.TempDir()}, l.Workspace.Info().Name
	l.must(snapshots.Take(t.Context(), origin))
	for range 2 {
		spec := testenv.Spec(l.driver)
		fork, err := snapshots.Fork(t.Context(), origin, spec)
		l.must(err)
		t.Cleanup(func() { l.must(errors.Join(fork.Close(), snapshots.Remove(context.Background(), spec.Name))) })
		l.Workspace = fork
		raise("9")
	}
}

func TestAServiceWithMountsIsAProcessOnDockerToo(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("installs a real server")
	}
	l := &lab{TB: t, Host: services.Host{Workspace: testenv.Workspace(t, testenv.Docker(t)), Checkout: sandbox.Root}}
	l.run("sh", "-c", "echo maxmemory 77mb >redis.conf")
	// The network may be the host's, where other tests have the usual port.
	l.start(ledger.Service{Name: "cache", Image: "redis:7", Port: 16391, Command: []string{"/redis.conf"}, Mounts: vars{"/redis.conf": "redis.conf"}})
	if got := l.run("bash", services.ExecScript("cache"), "redis-cli", "-h", "cache", "config", "get", "maxmemory"); got != "maxmemory\n80740352" {
		t.Errorf("the client printed %q", got)
	}
}

// noImages is an engine whose registry does not answer.
type noImages struct {
	sandbox.Workspace
	sandbox.ServiceHost
}

func (noImages) StartService(context.Context, ledger.Service) error { return sandbox.ErrNoImage }

func TestAServiceWhoseImageCannotBePulledIsAProcess(t *testing.T) {
	t.Parallel()
	l := newLab(t, nil)
	l.Workspace, l.Allowed = noImages{Workspace: l.Workspace}, []string{"redis", "other"}
	if got := l.start(ledger.Service{Name: "cache", Image: "redis:7"}); got.StandIn != "redis:7 could not be pulled, so it ran as a process" {
		t.Errorf("started %+v", got)
	}
	if got := l.run("bash", services.ExecScript("cache"), "redis-cli", "ping"); got != "PONG" {
		t.Errorf("the client printed %q", got)
	}
	if _, err := l.Start(t.Context(), ledger.Service{Name: "other", Image: "other"}); !errors.Is(err, sandbox.ErrNoImage) {
		t.Errorf("an image that SAG does not know: %v", err)
	}
}

func TestMySQL(t *testing.T) {
	t.Parallel()
	l := newLab(t, vars{"init.sql": "create table tides as select 7 as cm;"}, "pymysql")
	got := l.start(ledger.Service{
		Name: "db", Image: "mariadb:11", Command: []string{"--max-connections=33", "--only-mariadb-knows=1"}, Mounts: vars{"/docker-entrypoint-initdb.d/init.sql": "init.sql"},
		Env: vars{"MARIADB_ROOT_PASSWORD": `it's\`, "MARIADB_DATABASE": "sea_side", "MARIADB_USER": "ann", "MARIADB_PASSWORD": "dev"},
	})
	if !strings.HasPrefix(got.StandIn, "MySQL 8.0.") {
		t.Errorf("started %+v", got)
	}
	l.python("(7, 33, '13')\n1045", `import pymysql
pymysql.connect(host="127.0.0.1", user="root", password="it's\\")
c = pymysql.connect(host="db", user="ann", password="dev", database="sea_side").cursor()
c.execute("select cm, @@max_connections, date_format(convert_tz('2020-01-01 12:00', 'UTC', 'Europe/Oslo'), '%H') from tides")
print(c.fetchone())
try: pymysql.connect(host="db", user="root")
except pymysql.OperationalError as e: print(e.args[0])`)
}

func TestMongoDB(t *testing.T) {
	t.Parallel()
	l := newLab(t, vars{"init.js": "db.tides.insertOne({cm: 7})"}, "pymongo")
	l.start(ledger.Service{
		Name: "db", Image: "mongo:7", Command: []string{"mongod", "--bind_ip_all"}, Mounts: vars{"/docker-entrypoint-initdb.d/init.js": "init.js"},
		Env: vars{"MONGO_INITDB_ROOT_USERNAME": "ann", "MONGO_INITDB_ROOT_PASSWORD": "dev", "MONGO_INITDB_DATABASE": "sea"},
	})
	l.python("7\n13", `from pymongo import MongoClient, errors
print(int(MongoClient("mongodb://ann:dev@db").sea.tides.find_one()["cm"]))
try: MongoClient().sea.tides.find_one()
except errors.OperationFailure as e: print(e.code)`)
}

func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	l := newLab(t, nil, "pika")
	l.start(ledger.Service{Name: "broker", Image: "rabbitmq:3-alpine", Env: vars{"RABBITMQ_DEFAULT_USER": "ann", "RABBITMQ_DEFAULT_PASS": "dev", "RABBITMQ_DEFAULT_VHOST": "sea"}})
	l.python("b'7'", `import pika
c = pika.BlockingConnection(pika.URLParameters("amqp://ann:dev@broker/sea")).channel()
c.confirm_delivery(); c.queue_declare("tides"); c.basic_publish("", "tides", "7")
print(c.basic_get("tides")[2])`)
	// Under SAG_NETWORK=host, any other address would be open to the host's neighbours.
	if open := l.run("bash", "-c", `cat /proc/net/tcp* | grep -E '^ *[0-9]+: 0+:[0-9A-F]+ [0-9A-F:]+ 0A' || true`); open != "" {
		t.Errorf("it listens beyond loopback:\n%s", open)
	}
}

func TestMinIO(t *testing.T) {
	t.Parallel()
	l := newLab(t, nil, "minio")
	l.Allowed = []string{"minio/minio"}
	l.start(ledger.Service{Name: "s3", Image: "quay.io/minio/minio", Command: []string{"server", "/data"}, Env: vars{"MINIO_ROOT_USER": "ann", "MINIO_ROOT_PASSWORD": "long enough"}})
	l.python("True", `from minio import Minio
c = Minio(endpoint="s3:9000", access_key="ann", secret_key="long enough", secure=False)
c.make_bucket(bucket_name="tides"); print(c.bucket_exists(bucket_name="tides"))`)
}

func TestAServiceCannotTakeAMirrorsName(t *testing.T) {
	t.Parallel()
	driver, err := bubblewrap.New(t.Context(), bubblewrap.Config{
		CacheDir: testenv.CacheDir(t), Settings: sandbox.Settings{Env: vars{"PIP_INDEX_URL": "http://mirror.invalid:8081/simple"}},
	})
	testenv.Need(t, err)
	_, err = services.Host{Workspace: testenv.Workspace(t, driver)}.Start(t.Context(), ledger.Service{Name: "cache", Image: "redis:7", Aliases: []string{"Mirror.invalid"}})
	if err == nil || !strings.Contains(err.Error(), "Mirror.invalid, is that of a package source") {
		t.Errorf("error %v", err)
	}
}

func TestCheck(t *testing.T) {
	mounts := vars{"/docker-entrypoint-initdb.d": "db"}
	for _, c := range []struct {
		service ledger.Service
		engine  bool
		want    string
	}{
		{ledger.Service{Image: "postgres:16"}, true, "container"},
		{ledger.Service{Image: "docker.io/library/mongo@sha256:00"}, false, "process"},
		{ledger.Service{Image: "postgres:16", Mounts: mounts}, true, "process"},
		{ledger.Service{Image: "cimg/postgres:14.1"}, true, "process"},
		{ledger.Service{Image: "example.org/mysql:8"}, true, "process"},
		{ledger.Service{Image: "minio/minio"}, false, "not allowed"},
		{ledger.Service{Image: "someone/postgres"}, true, "not allowed"},
		{ledger.Service{Image: "memcached"}, true, "container"},
		{ledger.Service{Image: "memcached"}, false, "needs a container driver"},
		{ledger.Service{Image: "memcached", Mounts: mounts}, true, "mounts files"},
		{ledger.Service{Image: "mongo", Command: []string{"bash", "-c", "sleep 5; mongosh"}}, false, "does more than start MongoDB"},
		{ledger.Service{Image: "postgres", LocalPort: 80}, false, "below 1024"},
	} {
		c.service.Name = "it"
		container, err := services.Check(c.service, []string{"postgres", "mongo", "mysql", "memcached"}, c.engine)
		got := map[bool]string{true: "container", false: "process"}[container]
		if err != nil {
			got = "error: " + err.Error()
		}
		if got != c.want && (err == nil || !strings.Contains(got, c.want) || !strings.Contains(c.want, " ")) {
			t.Errorf("%+v, engine %v: %s, want %s", c.service, c.engine, got, c.want)
		}
	}
}
