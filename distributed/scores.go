package distributed

import (
	"bytes"
	"encoding/gob"
	"errors"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/edgewise/edgewise/formats"
	"github.com/edgewise/edgewise/model/partition"
)

// Scores holds the ids and the output of one partition's nodes, of which there may be none.
type Scores struct {
	Partition int
	partition.Result
}

func init() { beam.RegisterCoder(reflect.TypeFor[Scores](), encodeScores, decodeScores) }

type encodedScores struct {
	Partition int
	// HasStrings is needed since gob takes an empty slice for nil.
	HasStrings bool
	Integers   []int64
	Strings    []string
	Npy        []byte
}

func encodeScores(s Scores) ([]byte, error) {
	var npy, all bytes.Buffer
	if err := formats.WriteNpy(&npy, s.Output); err != nil {
		return nil, err
	}
	err := gob.NewEncoder(&all).Encode(encodedScores{s.Partition, s.Strings != nil, s.Integers, s.Strings, npy.Bytes()})
	return all.Bytes(), err
}

func decodeScores(data []byte) (Scores, error) {
	var e encodedScores
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&e); err != nil {
		return Scores{}, err
	}
	s := Scores{Partition: e.Partition}
	if e.HasStrings {
		s.Strings = append([]string{}, e.Strings...)
	} else {
		s.Integers = append([]int64{}, e.Integers...)
	}

	file, err := formats.FromBytes("scores", e.Npy, formats.Options{})
	if err != nil {
		return Scores{}, err
	}
	s.Output, err = file.Array("")
	return s, errors.Join(err, file.Close())
}
