package serve

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"sync/atomic"
)

// An upload reads a request's body. That comes before the request is pending, so a slow client keeps no other waiting.
// The bodies share a budget of memory, which is charged as their bytes arrive.
type upload struct {
	body           io.Reader
	budget         *atomic.Int64
	arrived, taken int64
}

// freeBytes of each body are not charged, so that large uploads which stall cannot shut out the usual requests.
const freeBytes = 64 << 10

func (u *upload) Read(to []byte) (int, error) {
	n, err := u.body.Read(to)
	u.arrived += int64(n)
	if due := u.arrived - freeBytes - u.taken; due > 0 {
		u.taken += due
		if u.budget.Add(-due) < 0 {
			return n, errOverloaded
		}
	}
	return n, err
}

// release is for a request that has been answered.
func (u *upload) release() { u.budget.Add(u.taken) }

// receive returns the whole body.
func (s *Server) receive(w http.ResponseWriter, r *http.Request, u *upload) ([]byte, error) {
	// A web page can send other types to localhost without the browser asking first.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return nil, refuse(http.StatusUnsupportedMediaType,
			"the request needs the header Content-Type: application/json")
	}
	if r.ContentLength > s.limits.Body {
		return nil, s.errLongBody()
	}

	u.body = http.MaxBytesReader(w, r.Body, s.limits.Body)
	text, err := io.ReadAll(u)
	switch _, isLong := errors.AsType[*http.MaxBytesError](err); {
	case isLong:
		return nil, s.errLongBody()
	case err != nil && !errors.Is(err, errOverloaded):
		return nil, badRequest("the body did not arrive: %v", err)
	}
	return text, err
}

func (s *Server) errLongBody() error {
	return refuse(http.StatusRequestEntityTooLarge, "the body has more than %d bytes; see --max-body", s.limits.Body)
}
