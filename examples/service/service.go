package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"

	"github.com/edgewise/edgewise"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

type service struct {
	config
	predictor *nn.Predictor
	// seats bounds the predictions in progress, and so the memory.
	seats chan struct{}
}

type request struct {
	// Nodes holds pointers, since null would otherwise become node 0.
	Nodes []*int `json:"nodes"`
}

type prediction struct {
	Node   int       `json:"node"`
	Class  int       `json:"class"`
	Logits []float32 `json:"logits"`
}

type response struct {
	Predictions []prediction `json:"predictions,omitempty"`
	Error       string       `json:"error,omitempty"`
}

var (
	errBadRequest   = errors.New("bad request")
	errTooManyNodes = errors.New("too many nodes")
	// errNotFinite is for a sound request that the data cannot answer. JSON has no NaN.
	errNotFinite = errors.New("the logits are not finite, since a feature in the neighbourhood is not, or is far too large")
)

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const bytesPerNode = 32
	ctx, cancel := context.WithTimeout(r.Context(), s.deadline)
	defer cancel()
	predictions, err := s.answer(ctx, http.MaxBytesReader(w, r.Body, int64(s.maxNodes+8)*bytesPerNode))
	answer := response{Predictions: predictions}
	if err != nil {
		answer = response{Error: err.Error()}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status(err))
	_ = json.NewEncoder(w).Encode(answer) // The client may have gone.
}

func status(err error) int {
	_, tooLong := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil:
		return http.StatusOK
	case tooLong || errors.Is(err, errTooManyNodes) || errors.Is(err, edgewise.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errBadRequest) || errors.Is(err, edgewise.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, errNotFinite):
		return http.StatusUnprocessableEntity
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled):
		return http.StatusGatewayTimeout
	}
	return http.StatusInternalServerError
}

func (s *service) answer(ctx context.Context, body io.Reader) ([]prediction, error) {
	nodes, err := s.parse(body)
	if err != nil {
		return nil, err
	}
	select {
	case s.seats <- struct{}{}:
		defer func() { <-s.seats }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	result, err := s.predictor.Predict(ctx, nodes)
	if err != nil {
		return nil, err
	}
	logits, err := ndarray.Data[float32](result)
	var predictions []prediction
	for row := range slices.Chunk(logits, result.Shape()[1]) {
		node := nodes[len(predictions)]
		if slices.ContainsFunc(row, func(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }) {
			return nil, fmt.Errorf("node %d: %w", node, errNotFinite)
		}
		predictions = append(predictions, prediction{node, slices.Index(row, slices.Max(row)), row})
	}
	return predictions, err
}

func (s *service) parse(body io.Reader) ([]int, error) {
	var r request
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&r); err != nil {
		return nil, fmt.Errorf("%w: %w", errBadRequest, err)
	}
	_, end := decoder.Token()
	switch {
	case !errors.Is(end, io.EOF) || len(r.Nodes) == 0 || slices.Contains(r.Nodes, nil):
		return nil, fmt.Errorf(`%w: want a body like {"nodes": [0, 7]}, without null`, errBadRequest)
	case len(r.Nodes) > s.maxNodes:
		return nil, fmt.Errorf("%w: got %d, want at most %d", errTooManyNodes, len(r.Nodes), s.maxNodes)
	}
	nodes := make([]int, len(r.Nodes))
	for i, node := range r.Nodes {
		nodes[i] = *node
	}
	return nodes, nil
}
