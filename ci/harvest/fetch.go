package harvest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

// errGone is wrapped when a server no longer has, or never had, what was asked for.
var errGone = errors.New("it is not there")

// patient is the default client. It gives up on a server that has gone silent, which would stall a whole freeze.
var patient = &http.Client{Timeout: 15 * time.Minute}

// errBusy is wrapped when another try may get an answer.
var errBusy = errors.New("the server answered")

// get hands the body of a page to use, and tries again after a fault of the server or the
// connection. Its errors leave out the address, which may be signed.
func get(ctx context.Context, client *http.Client, address, user, password string, use func(io.Reader) error) error {
	for pause := time.Second / 2; ; pause *= 2 {
		err := getOnce(ctx, client, address, user, password, use)
		broken, _ := errors.AsType[*net.OpError](err)
		again := errors.Is(err, errBusy) || errors.Is(err, io.ErrUnexpectedEOF) || broken != nil && broken.Op == "read"
		if !again || pause > 4*time.Second {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

func getOnce(ctx context.Context, client *http.Client, address, user, password string, use func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return errors.New("the address is not valid")
	}
	if user != "" {
		request.SetBasicAuth(user, password)
	}
	response, err := cmp.Or(client, patient).Do(request)
	if failure := (*url.Error)(nil); errors.As(err, &failure) {
		return failure.Err
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return use(http.MaxBytesReader(nil, response.Body, maxDownload))
	case http.StatusNotFound, http.StatusGone:
		return fmt.Errorf("%w (%s)", errGone, response.Status)
	}
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		return fmt.Errorf("%w %s", errBusy, response.Status)
	}
	return fmt.Errorf("the server answered %s", response.Status)
}
