package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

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

func statusOf(err error) int {
	switch r, isRefusal := errors.AsType[*refusal](err); {
	case err == nil:
		return http.StatusOK
	case isRefusal:
		return r.status
	case errors.Is(err, edgewise.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, edgewise.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled):
		return http.StatusGatewayTimeout
	}
	return http.StatusInternalServerError
}

func reasonOf(err error) string {
	text := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "nn: "), "graph: ")
	switch {
	case errors.Is(err, graph.ErrTooManyEdges):
		return text + "; see --max-edges and --sample-hubs"
	case errors.Is(err, edgewise.ErrTooLarge):
		return text + "; see --max-memory"
	case errors.Is(err, context.DeadlineExceeded):
		return "the prediction took too long; see --timeout"
	}
	return text
}
