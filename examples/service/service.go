package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/nn"
)

type service struct {
	config
	predictor *nn.Predictor
	numNodes  int
	// seats bounds the predictions in progress, and so the memory.
	seats chan struct{}
}

type request struct {
	Nodes []int `json:"nodes"`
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

var errBadRequest, errTooManyNodes = errors.New("bad request"), errors.New("too many nodes")

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const bytesPerNode = 32
	ctx, cancel := context.WithTimeout(r.Context(), s.deadline)
	defer cancel()
	predictions, err := s.answer(ctx, http.MaxBytesReader(w, r.Body, int64(s.maxNodes+8)*bytesPerNode))
	var body []byte
	if err == nil {
		body, err = json.Marshal(response{Predictions: predictions}) // JSON has no NaN.
	}
	if err != nil {
		body, _ = json.Marshal(response{Error: err.Error()}) // A string cannot fail.
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status(err))
	_, _ = w.Write(append(body, '\n')) // The client may have gone.
}

func status(err error) int {
	_, tooLong := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil:
		return http.StatusOK
	case tooLong || errors.Is(err, errTooManyNodes) || errors.Is(err, graph.ErrTooManyEdges):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, errBadRequest):
		return http.StatusBadRequest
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
		predictions = append(predictions, prediction{nodes[len(predictions)], slices.Index(row, slices.Max(row)), row})
	}
	return predictions, err
}

func (s *service) parse(body io.Reader) ([]int, error) {
	var r request
	data, err := io.ReadAll(body)
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	switch unknown := slices.IndexFunc(r.Nodes, func(node int) bool { return node < 0 || node >= s.numNodes }); {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errBadRequest, err)
	case len(r.Nodes) == 0:
		return nil, fmt.Errorf(`%w: want a body like {"nodes": [0, 7]}`, errBadRequest)
	case len(r.Nodes) > s.maxNodes:
		return nil, fmt.Errorf("%w: got %d, want at most %d", errTooManyNodes, len(r.Nodes), s.maxNodes)
	case unknown >= 0:
		return nil, fmt.Errorf("%w: the node %d is not one of the graph's %d", errBadRequest, r.Nodes[unknown], s.numNodes)
	}
	return r.Nodes, nil
}
