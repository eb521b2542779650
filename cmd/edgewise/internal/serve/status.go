package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/graph"
)

// refusal is an error with a status of its own.
type refusal struct {
	status int
	reason string
}

func (r *refusal) Error() string { return r.reason }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return refuse(http.StatusBadRequest, format, args...)
}

// explain returns the status and the text for an error. The graph and the predictor fail only over what they are given.
func explain(err error) (status int, reason string) {
	switch r, isRefusal := errors.AsType[*refusal](err); {
	case isRefusal:
		return r.status, err.Error()
	case errors.Is(err, graph.ErrTooManyEdges):
		return http.StatusRequestEntityTooLarge,
			"the neighbourhood has too many edges; see --max-edges and --sample-hubs"
	case errors.Is(err, edgewise.ErrTooLarge):
		return http.StatusRequestEntityTooLarge, err.Error() + "; see --max-memory"
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return http.StatusGatewayTimeout, "the prediction took too long; see --timeout"
	}
	return http.StatusBadRequest, err.Error()
}

func reply(w http.ResponseWriter, status int, answer []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(answer, '\n')) // The client may have gone.
}

// replyError returns the status that it has sent.
func replyError(w http.ResponseWriter, err error) int {
	status, reason := explain(err)
	switch status {
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	answer, _ := json.Marshal(map[string]string{"error": reason}) // Strings always have a form.
	reply(w, status, answer)
	return status
}
