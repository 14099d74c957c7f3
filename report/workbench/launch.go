package workbench

import (
	"context"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
)

// mostAtOnce is how many of the runs that are asked for go on at a time.
const mostAtOnce = 3

// An order is what a launch is to do: a Request, or the Repeat of the run called Of.
type order struct {
	Request
	Repeat Repeat `json:",omitempty"`
	Of     string `json:",omitempty"`
}

// The states of a launch, besides running. A paused one was still waiting when an earlier Workbench stopped.
const (
	paused     = "paused"
	queued     = "queued"
	starting   = "starting"
	cancelling = "cancelling"
	ended      = "ended"
)

// A launch is a run that was asked for here.
type launch struct {
	Number int
	order
	State string
	// Run is the record's name, once there is one. Problem is the error that it ended with.
	Run, Problem string

	// ticket keeps the order on disk until it has a record.
	ticket    ticket
	cancel    context.CancelFunc
	dismissed bool
}

func (l launch) isPaused() bool { return l.State == paused }

func (l launch) underWay() bool { return l.State != paused && l.State != ended }

type launches struct {
	mu  sync.Mutex
	all []launch
	// busy counts the launches that hold one of the mostAtOnce places.
	busy int
}

func (l *launches) change(number int, change func(*launch)) (launch, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if number < 1 || number > len(l.all) {
		return launch{}, false
	}
	change(&l.all[number-1])
	return l.all[number-1], true
}

func (l *launches) where(keep func(launch) bool) []launch {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.all), func(one launch) bool { return !keep(one) })
}

// waiting returns the launches that the list of records does not tell of.
func (l *launches) waiting() []launch {
	return l.where(func(one launch) bool { return !one.dismissed && (one.Run == "" || one.Problem != "") })
}

// working returns the launch that is at work on a run, or nil. A run that was resumed has had several.
func (l *launches) working(id string) *launch {
	if found := l.where(func(one launch) bool { return one.Run == id && one.underWay() }); len(found) > 0 {
		return &found[0]
	}
	return nil
}

// start queues an order, and returns its number. While the same order is waiting or under way, that one
// stands for it, so that a form which is sent twice starts one run.
func (h *Handler) start(asked order) (int, error) {
	if err := h.begin(); err != nil {
		return 0, err
	}
	defer h.work.Done()
	l := &h.launches
	l.mu.Lock()
	defer l.mu.Unlock()
	defer h.dispatch()
	for i := range l.all {
		switch one := &l.all[i]; {
		case one.order != asked || one.State == cancelling:
		case one.State == ended:
			one.dismissed = true
		case one.State == paused:
			one.State = queued
			fallthrough
		default:
			return one.Number, nil
		}
	}
	kept, err := keep(h.config.LogDir, asked)
	if err != nil {
		return 0, err
	}
	l.all = append(l.all, launch{Number: len(l.all) + 1, order: asked, State: queued, ticket: kept})
	return len(l.all), nil
}

// dispatch starts queued launches, in their order, while there is room. The caller holds the launches' lock.
func (h *Handler) dispatch() {
	l := &h.launches
	for i := range l.all {
		if one := &l.all[i]; one.State == queued && l.busy < mostAtOnce && h.begin() == nil {
			var ctx context.Context
			ctx, one.cancel = context.WithCancel(h.life)
			one.State, l.busy = starting, l.busy+1
			go h.carryOut(ctx, *one)
		}
	}
}

func (h *Handler) carryOut(ctx context.Context, mine launch) {
	defer h.work.Done()
	defer mine.cancel()
	started := func(dir string) {
		h.launches.change(mine.Number, func(one *launch) {
			if one.Run = filepath.Base(dir); one.State == starting {
				one.State = running
			}
			one.ticket.discard()
		})
	}
	var err error
	if repeater, ok := h.config.Control.(Repeater); ok && mine.Repeat != "" {
		err = repeater.Repeat(ctx, mine.Repeat, filepath.Join(h.config.LogDir, mine.Of), started)
	} else {
		err = h.config.Control.Run(ctx, mine.Request, started)
	}
	h.launches.change(mine.Number, func(one *launch) {
		if one.State = ended; err != nil && ctx.Err() == nil {
			one.Problem = err.Error()
		}
		// What the Workbench's own end kept from starting waits for the next.
		if h.life.Err() == nil {
			one.ticket.discard()
		}
		h.launches.busy--
		h.dispatch()
	})
}

// launch shows a run that has no record yet, and leads to the record once there is one.
func (h *Handler) launch(w http.ResponseWriter, r *http.Request) error {
	number, _ := strconv.Atoi(r.PathValue("number"))
	one, ok := h.launches.change(number, func(*launch) {})
	switch {
	case !ok:
		return notFound("Nothing was started under this number since the Workbench was opened.")
	case one.Run != "":
		return h.redirect(w, r, "/runs/"+url.PathEscape(one.Run))
	case one.dismissed:
		return h.redirect(w, r, "/")
	}
	p := h.page(r, "runs", "Starting")
	p.Live = one.State != ended
	return h.render(w, http.StatusOK, "launch", struct {
		page
		Launches []launch
	}{p, []launch{one}})
}

// stop interrupts a launch that has begun, and takes any other off the list.
func (l *launch) stop() {
	l.ticket.discard()
	if l.dismissed = true; l.cancel != nil && l.State != ended {
		l.State = cancelling
		l.cancel()
	} else {
		l.State = ended
	}
}

func (h *Handler) cancelLaunch(w http.ResponseWriter, r *http.Request) error {
	number, _ := strconv.Atoi(r.PathValue("number"))
	if one, _ := h.launches.change(number, (*launch).stop); one.Run != "" && one.Problem == "" {
		return h.redirect(w, r, "/runs/"+url.PathEscape(one.Run))
	}
	return h.redirect(w, r, "/")
}

// startPaused queues what an earlier Workbench left waiting.
func (h *Handler) startPaused(w http.ResponseWriter, r *http.Request) error {
	for _, one := range h.launches.where(launch.isPaused) {
		if _, err := h.start(one.order); err != nil {
			return err
		}
	}
	return h.redirect(w, r, "/")
}
