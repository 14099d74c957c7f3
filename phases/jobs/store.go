package jobs

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	_ "modernc.org/sqlite" // the driver
)

// dataVersion is the version of the data folder, kept as the database's user_version. Every later
// SAG must open each earlier one: testdata has a folder of each.
const dataVersion = 1

// tables lie beside River's, so that a job and its place in the queue are one transaction.
const tables = `
CREATE TABLE IF NOT EXISTS jobs (
	id INTEGER PRIMARY KEY AUTOINCREMENT, repo TEXT, state TEXT, origin TEXT,
	inbox INTEGER, approvable INTEGER, built INTEGER, good INTEGER, data BLOB, result BLOB);
CREATE INDEX IF NOT EXISTS jobs_repo ON jobs (repo);
CREATE INDEX IF NOT EXISTS jobs_state ON jobs (state);
CREATE INDEX IF NOT EXISTS jobs_repo_state ON jobs (repo, state);
CREATE INDEX IF NOT EXISTS jobs_origin ON jobs (origin);
CREATE INDEX IF NOT EXISTS jobs_inbox ON jobs (approvable) WHERE inbox = 1;
CREATE INDEX IF NOT EXISTS jobs_built ON jobs (repo, built) WHERE built > 0;
CREATE TABLE IF NOT EXISTS events (id INTEGER PRIMARY KEY, job INTEGER, time INTEGER, kind TEXT, text TEXT);
CREATE INDEX IF NOT EXISTS events_job ON events (job);
CREATE TABLE IF NOT EXISTS deliveries (key TEXT PRIMARY KEY, job INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS schedules (id INTEGER PRIMARY KEY AUTOINCREMENT, every TEXT, next INTEGER, job BLOB);
CREATE TABLE IF NOT EXISTS polls (repo TEXT PRIMARY KEY, since INTEGER, head TEXT) WITHOUT ROWID;`

// openDB opens a database whose every commit is on disk when it returns. Only the user can read a new one.
func openDB(path string) (*sql.DB, error) {
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	}
	address := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: "_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_txlock=immediate",
	}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	// River's driver asks for a single connection.
	db.SetMaxOpenConns(1)
	return db, nil
}

// migrate brings River's tables and the server's up to date. It leaves those of a later SAG untouched.
func migrate(ctx context.Context, db *sql.DB, log *slog.Logger) error {
	var version int
	if err := db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if version > dataVersion {
		return fmt.Errorf("its data has the version %d, and this SAG reads up to %d: use a newer SAG", version, dataVersion)
	}
	migrator, err := rivermigrate.New(riversqlite.New(db), &rivermigrate.Config{Logger: log})
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, fmt.Sprintf("%s PRAGMA user_version = %d", tables, dataVersion))
	return err
}

// A querier is the database or a transaction. No context is passed: a write must not be lost to a
// caller who goes away.
type querier interface {
	Exec(query string, args ...any) (sql.Result, error)
	Query(query string, args ...any) (*sql.Rows, error)
}

func (s *Server) transact(do func(*sql.Tx) error) error {
	tx, err := s.db.Begin()
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}

func collect[T any](q querier, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	rows, err := q.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		var one T
		if err := scan(rows, &one); err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, rows.Err()
}

func scanJob(rows *sql.Rows, job *Job) error {
	var id int64
	var data, result []byte
	if err := rows.Scan(&id, &data, &result); err != nil {
		return err
	}
	err := errors.Join(json.Unmarshal(data, job), json.Unmarshal(result, &job.Result))
	job.ID = id
	return err
}

// findJobs returns the jobs that an SQL condition picks, with their results.
func findJobs(q querier, where string, args ...any) ([]Job, error) {
	return collect(q, scanJob, "SELECT id, data, result FROM jobs WHERE "+where, args...)
}

func getJob(q querier, id int64) (Job, error) {
	found, err := findJobs(q, "id = ?", id)
	if err != nil {
		return Job{}, err
	}
	if len(found) == 0 {
		return Job{}, refuse(http.StatusNotFound, "there is no job %d", id)
	}
	return found[0], nil
}

// putJob stores a job, and gives a new one its ID.
func putJob(q querier, job *Job) error {
	brief, build := *job, cmp.Or(job.Build, &Build{})
	brief.Result = nil
	data, err := json.Marshal(brief)
	if err != nil {
		return err
	}
	result, err := json.Marshal(job.Result)
	if err != nil {
		return err
	}
	done, err := q.Exec("REPLACE INTO jobs VALUES (nullif(?, 0), ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		job.ID, job.Request.Repo, job.State, job.Trigger, job.Inbox, job.approvable(), build.Number, build.Problem == "", data, result)
	if err == nil {
		job.ID, err = done.LastInsertId()
	}
	return err
}

// update changes a job in one transaction. A change of state becomes an event, and a final one is
// queued to be written back to the job's issue, and lets the repository's next job start.
func (s *Server) update(id int64, change func(*sql.Tx, *Job) error) (job Job, err error) {
	err = s.transact(func(tx *sql.Tx) error {
		if job, err = getJob(tx, id); err != nil {
			return err
		}
		before := job.State
		if err := change(tx, &job); err != nil {
			return err
		}
		if job.State == before {
			return putJob(tx, &job)
		}
		if job.State.Final() {
			job.Finished = time.Now().UTC()
		}
		if err := errors.Join(putJob(tx, &job), addEvent(tx, id, "state", string(job.State))); err != nil || !job.State.Final() {
			return err
		}
		if job.Issue != (Issue{}) {
			if _, err := s.queue.InsertTx(context.Background(), tx, commentArgs{id}, nil); err != nil {
				return err
			}
		}
		return s.advance(tx, job)
	})
	return job, err
}

// A submission is a job with the rules that keep it from being started twice.
type submission struct {
	Job
	// keys identify the delivery. If any was seen before, that delivery's job is the answer.
	keys []string
	// joins are the states in which the latest job of the same Trigger stands in for this one.
	joins []State
}

// submit stores and queues a job. It reports whether that is a new one.
func (s *Server) submit(sub submission) (job Job, fresh bool, err error) {
	if sub.Request, err = s.config.admit(sub.Request); err != nil {
		return Job{}, false, err
	}
	err = s.transact(func(tx *sql.Tx) error {
		earlier, err := sub.earlier(tx)
		if err != nil {
			return err
		}
		if fresh = earlier == nil; !fresh {
			job = *earlier
		} else {
			job = sub.Job
			job.Key, job.State, job.Created = strings.ToLower(rand.Text()), Queued, time.Now().UTC()
			if err := putJob(tx, &job); err != nil {
				return err
			}
			if err := errors.Join(s.advance(tx, job), addEvent(tx, job.ID, "state", string(Queued))); err != nil {
				return err
			}
		}
		for _, key := range sub.keys {
			if _, err := tx.Exec("INSERT OR IGNORE INTO deliveries VALUES (?, ?)", key, job.ID); err != nil {
				return err
			}
		}
		return nil
	})
	return job, fresh, err
}

func (sub submission) earlier(q querier) (*Job, error) {
	for _, key := range sub.keys {
		if job, err := first(findJobs(q, "id = (SELECT job FROM deliveries WHERE key = ?)", key)); job != nil || err != nil {
			return job, err
		}
	}
	if len(sub.joins) == 0 {
		return nil, nil
	}
	job, err := first(findJobs(q, "origin = ? ORDER BY id DESC LIMIT 1", sub.Trigger))
	if job == nil || !slices.Contains(sub.joins, job.State) {
		return nil, err
	}
	return job, nil
}

func first(found []Job, err error) (*Job, error) {
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

func addEvent(q querier, job int64, kind, text string) error {
	_, err := q.Exec("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", job, time.Now().UnixMilli(), kind, text)
	return err
}

func eventsAfter(q querier, job, after int64) ([]Event, error) {
	return collect(q, func(rows *sql.Rows, e *Event) error {
		var millis int64
		err := rows.Scan(&e.ID, &millis, &e.Kind, &e.Text)
		e.Time = time.UnixMilli(millis).UTC()
		return err
	}, "SELECT id, time, kind, text FROM events WHERE job = ? AND id > ? ORDER BY id", job, after)
}
