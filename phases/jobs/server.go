// Package jobs is the server behind `sag serve`: it runs environment set-ups as durable jobs, started
// through its API, by a schedule, by a webhook or by an issue.
//
// The queue is River on an embedded SQLite database. A job that was accepted survives the death of
// the process, and starts again from its last stored step. Whatever it does outside, such as opening
// a pull request or writing a comment, it first looks for. What a job did is in its ledgers.
package jobs

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"html/template"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/report/workbench"
)

// TokenFile is the file in the data folder that holds the admin's token if the Config has none.
const TokenFile = "api-token"

// A Server owns one data folder.
type Server struct {
	config    Config
	log       *slog.Logger
	tokens    map[string][sha256.Size]byte
	lock      *flock.Flock
	db        *sql.DB
	queue     *river.Client[*sql.Tx]
	runner    runner
	workbench *workbench.Handler
	templates *template.Template
	// inFlight is how long a request that a killed server had sent may still take effect.
	inFlight time.Duration
	// working maps the ID of each job that a worker has to the context.CancelFunc that stops it.
	working sync.Map
}

// Open checks a Config, and takes its data folder, which it creates if need be. The caller closes the Server.
func Open(ctx context.Context, config Config) (_ *Server, err error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	if config.DataDir == "" {
		return nil, errors.New("the server needs a data folder")
	}
	if config.DataDir, err = filepath.Abs(config.DataDir); err != nil {
		return nil, err
	}
	// The records tell of private repositories, and the folder may have been made for all to read.
	if err := os.MkdirAll(filepath.Join(config.DataDir, "logs"), 0o700); err != nil {
		return nil, err
	}
	if err := ignoreInGit(config.DataDir); err != nil {
		return nil, err
	}
	s := &Server{
		config: config, log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)), lock: flock.New(filepath.Join(config.DataDir, "lock")),
		inFlight: 10 * time.Second, templates: inboxTemplates(),
	}
	if locked, err := s.lock.TryLock(); !locked {
		return nil, cmp.Or(err, fmt.Errorf("another server is using %s", config.DataDir))
	}
	s.config.Jobs.Setup.LogDir, s.config.Jobs.Secrets.Dir = s.logDir(), filepath.Join(config.DataDir, "secrets")
	s.config.Jobs.Setup.Console, s.config.Jobs.Progress = nil, nil
	s.runner = sandboxes{s.config}
	if s.workbench, err = s.newWorkbench(); err != nil {
		return nil, errors.Join(err, s.lock.Unlock())
	}
	if err := cmp.Or(s.readTokens(), s.openQueue(ctx)); err != nil {
		s.Close()
		return nil, fmt.Errorf("%s: %w", config.DataDir, err)
	}
	return s, nil
}

// ignoreInGit keeps the token and the secrets out of a repository that the folder lies in. A .gitignore that is there stays.
func ignoreInGit(dir string) error {
	path := filepath.Join(dir, ".gitignore")
	if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return os.WriteFile(path, []byte("*\n"), 0o600)
}

func (s *Server) logDir() string { return filepath.Join(s.config.DataDir, "logs") }

func (s *Server) readTokens() error {
	token := s.config.AdminToken
	if token == "" {
		path := filepath.Join(s.config.DataDir, TokenFile)
		stored, err := os.ReadFile(path)
		if token = strings.TrimSpace(string(stored)); token == "" && (err == nil || errors.Is(err, os.ErrNotExist)) {
			token = rand.Text()
			err = os.WriteFile(path, []byte(token+"\n"), 0o600)
		}
		if err != nil {
			return err
		}
	}
	s.tokens = map[string][sha256.Size]byte{adminName: sha256.Sum256([]byte(token))}
	owners := map[string]string{token: adminName}
	for name, token := range s.config.Members {
		if other, taken := owners[token]; taken {
			return fmt.Errorf("%s and %s have the same token", name, other)
		}
		owners[token], s.tokens[name] = name, sha256.Sum256([]byte(token))
	}
	return nil
}

func (s *Server) openQueue(ctx context.Context) (err error) {
	if s.db, err = openDB(filepath.Join(s.config.DataDir, "jobs.db")); err != nil {
		return err
	}
	if err := migrate(ctx, s.db, s.log); err != nil {
		return err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(s.work))
	river.AddWorker(workers, river.WorkFunc(s.writeBack))
	s.queue, err = river.NewClient(riversqlite.New(s.db), &river.Config{
		Logger: s.log, Workers: workers, MaxAttempts: maxAttempts + 1, RetryPolicy: backoff{},
		// GitHub asks for requests one at a time.
		Queues:   map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: cmp.Or(s.config.Workers, 2)}, commentQueue: {MaxWorkers: 1}},
		PollOnly: true, FetchPollInterval: 250 * time.Millisecond,
		// A job's runs have deadlines of their own, and rescue is done at the start.
		JobTimeout: -1, RescueStuckJobsAfter: 365 * 24 * time.Hour,
	})
	return err
}

// rescue queues again what an earlier process was doing. River would wait for a time-out, as it
// cannot know what the lock on the data folder proves: that the process is gone.
func (s *Server) rescue() error {
	_, err := s.db.Exec(`DELETE FROM river_leader;
		UPDATE river_job SET state = 'available', scheduled_at = datetime('now', 'subsec', ?) WHERE state = 'running'`,
		fmt.Sprintf("%f seconds", s.inFlight.Seconds()))
	return err
}

// Link returns the address of the Workbench's inbox, given the server's. Whoever has it is an admin there.
func (s *Server) Link(server string) string {
	return strings.Replace(s.workbench.Link(server), "/ui/?", "/ui/inbox?", 1)
}

// Serve answers requests and runs jobs until ctx ends. Jobs that run then are interrupted, and start
// again with the next Server.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	defer listener.Close()
	group, ctx := errgroup.WithContext(ctx)
	if err := errors.Join(s.rescue(), s.startPolls()); err != nil {
		return err
	}
	if err := s.queue.Start(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	server := &http.Server{
		Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	group.Go(func() error {
		s.keepSchedules(ctx)
		stopped := s.queue.Stop(context.WithoutCancel(ctx))
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = server.Shutdown(grace)
		return errors.Join(stopped, server.Close())
	})
	group.Go(func() error {
		s.checkAccess(ctx)
		s.keepPolling(ctx)
		return nil
	})
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return group.Wait()
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range s.routes() {
		s.mount(mux, route)
	}
	mux.Handle("/ui/", s.workbench)
	mux.Handle("GET /{$}", http.RedirectHandler("/ui/inbox", http.StatusSeeOther))
	return mux
}

// Close lets go of the data folder, after Serve has returned.
func (s *Server) Close() (err error) {
	s.workbench.Close()
	if s.db != nil {
		err = s.db.Close()
	}
	return errors.Join(err, s.lock.Unlock())
}
