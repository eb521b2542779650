package train

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"math"
	"slices"
	"strconv"

	"github.com/edgewise/edgewise/internal/compute/strided"
	"github.com/edgewise/edgewise/ndarray"
)

// The trainer's metadata in a checkpoint.
const (
	epochKey     = "epoch"
	firstLossKey = "first_loss"
	settingsKey  = "settings"
	dataKey      = "data"
	// These are there only in the middle of an epoch.
	stepsKey   = "steps"
	lossSumKey = "loss_sum"
)

func (t *Trainer) save(path string) error {
	metadata := map[string]string{
		epochKey:     strconv.Itoa(t.Done),
		firstLossKey: fmt.Sprint(t.firstLoss),
		settingsKey:  t.settings(),
		dataKey:      t.dataFingerprint(),
	}
	if t.begun.steps > 0 {
		metadata[stepsKey] = strconv.Itoa(t.begun.steps)
		metadata[lossSumKey] = fmt.Sprint(t.begun.loss)
	}
	return t.optimiser.Save(path, metadata)
}

// settings lists the settings that a run must keep when it resumes. The rate, its clipping and the epochs may change.
func (t *Trainer) settings() string {
	p := t.problem
	text := fmt.Sprintf("--task %s --loss %s --seed %d --weight-decay %v", p.Task, p.Loss, t.Seed, t.WeightDecay)
	if t.trainingSize < math.MaxInt {
		text += fmt.Sprint(" --batch-size ", t.trainingSize)
	}
	if t.Fanouts != nil {
		text += fmt.Sprint(" --fanouts ", t.Fanouts)
	}
	if p.drawsNegatives() {
		text += fmt.Sprint(" --negatives ", cmp.Or(t.Negatives, 1))
	}
	return text
}

// Resume goes on from a checkpoint of [Trainer.Fit], with the bits of a run that was never broken off.
func (t *Trainer) Resume(path string) error {
	metadata, err := t.optimiser.Resume(path, t.engine)
	if err != nil {
		return err
	}
	epoch, epochErr := strconv.Atoi(metadata[epochKey])
	firstLoss, lossErr := strconv.ParseFloat(metadata[firstLossKey], 64)
	steps, stepsErr := strconv.Atoi(cmp.Or(metadata[stepsKey], "0"))
	lossSum, sumErr := strconv.ParseFloat(cmp.Or(metadata[lossSumKey], "0"), 64)
	switch {
	case cmp.Or(epochErr, lossErr, stepsErr, sumErr) != nil || min(epoch, steps) < 0:
		return fmt.Errorf("%s is a checkpoint of another program, without a count of epochs", path)
	case metadata[settingsKey] != t.settings():
		return fmt.Errorf("%s is of a run with %.200q, and this one has %q", path, metadata[settingsKey], t.settings())
	case epoch >= t.Epochs:
		return fmt.Errorf("%s has had %d epochs, so --epochs must be more than that", path, epoch)
	case metadata[dataKey] == "":
		t.problem.note(path, "it does not record its data, so nothing shows that they are the same")
	case metadata[dataKey] != t.dataFingerprint():
		return fmt.Errorf("%s is of a run on other data, or with another split, "+
			"so it may have been trained on what is now held out; --weights starts a new run from saved weights", path)
	}
	t.Done = epoch
	t.firstLoss = firstLoss
	t.begun = progress{steps, lossSum}
	return t.optimiser.SetMaxNorm(t.MaxNorm)
}

// dataFingerprint is a hash of all that the model gets, the labels and the split. Files and their formats do not count.
func (t *Trainer) dataFingerprint() string {
	if t.fingerprint != "" {
		return t.fingerprint
	}
	p := t.problem
	h := sha256.New()
	for i := range p.data.Inputs {
		if c := p.data.Column(i); c != nil {
			hashArray(h, c.Values)
		}
	}
	for _, list := range p.data.Set.Lists[:len(p.data.Relations)] {
		if list != nil {
			hashNumbers(h, list.Src, list.Dst)
		}
	}
	for _, kind := range p.data.Set.Kinds {
		hashNumbers(h, kind.Owners)
	}
	if p.links != nil {
		hashNumbers(h, p.links.src, p.links.dst)
		hashNumbers(h, p.links.times)
	}
	if p.targets != nil {
		hashArray(h, p.targets)
	}
	hashNumbers(h, p.classes)
	hashNumbers(h, p.Parts[:]...)

	t.fingerprint = hex.EncodeToString(h.Sum(nil))
	return t.fingerprint
}

// A hash takes any bytes, so the functions below ignore its errors.

func hashArray(h hash.Hash, a *ndarray.Array) {
	hashNumbers(h, a.Shape())
	_, _ = h.Write((*strided.Array)(a).Bytes())
}

func hashNumbers[I int | int64](h hash.Hash, lists ...[]I) {
	const piece = 1 << 12
	var bytes []byte
	for _, list := range lists {
		_, _ = h.Write(binary.LittleEndian.AppendUint64(bytes[:0], uint64(len(list))))
		for some := range slices.Chunk(list, piece) {
			bytes = bytes[:0]
			for _, n := range some {
				bytes = binary.LittleEndian.AppendUint64(bytes, uint64(n))
			}
			_, _ = h.Write(bytes)
		}
	}
}
