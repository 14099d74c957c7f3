package workbench

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func TestOutputWaitsForTheBrowser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, hangUp := context.WithCancel(t.Context())
		var screen bytes.Buffer
		pace, ended := &pacer{ctx: ctx, screen: &screen, progress: make(chan struct{}, 1)}, make(chan error)
		go func() {
			_, err := pace.Write(bytes.Repeat([]byte("y\n"), 10*mostUndrawn))
			ended <- err
		}()
		if synctest.Wait(); screen.Len() != mostUndrawn {
			t.Errorf("%d bytes were sent before any was drawn", screen.Len())
		}
		pace.drawn(100)
		if synctest.Wait(); screen.Len() != mostUndrawn+100 {
			t.Errorf("%d bytes were sent after 100 were drawn", screen.Len())
		}
		if hangUp(); !errors.Is(<-ended, context.Canceled) {
			t.Error("the shell was not told that the browser is gone")
		}
	})
}
