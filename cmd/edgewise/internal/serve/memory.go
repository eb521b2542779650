package serve

import (
	"net/http"

	"github.com/edgewise/edgewise/internal/live"
)

// This file divides the server's memory. The graph gets three quarters, and predictions get the rest.

// PredictionBytes returns the share of one prediction. Each core runs one.
func (l Limits) PredictionBytes() int64 { return max(l.Memory/4/int64(l.Cores), 1) }

func (l Limits) graphShare() int64 { return l.Memory - l.Memory/4 }

// uploadShare is small, since a body takes several times its size while it is read.
func (l Limits) uploadShare() int64 { return max(l.Memory/64, l.Body) }

// graphBytes estimates all memory that lasts: the graph, its ids, the receipts, the weights and the kept embeddings.
func (s *Server) graphBytes() int64 {
	bytes := s.graph.Bytes() + s.receiptBytes.Load() + s.predictor.Load().Bytes()
	for _, k := range s.schema.kinds {
		bytes += k.ids.size()
	}
	return bytes
}

// checkRoom takes the memory that the graph has before an update.
// New features need room only until predictions have done with the old ones, so a full graph still takes them.
func (l Limits) checkRoom(op live.Op, bytes int64) error {
	share := l.graphShare()
	switch {
	case op == live.RemoveEdges, bytes < share, !op.Adds() && bytes < share+share/16:
		return nil
	}
	return refuse(http.StatusInsufficientStorage,
		"the graph takes %d bytes, and its share of --max-memory is %d", bytes, share)
}
