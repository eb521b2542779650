package train

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// answers is the numbers of a file of labels, with a row for each example.
type answers struct {
	values  []float64
	columns int
}

func (a answers) all(holds func(x float64) bool) bool {
	return !slices.ContainsFunc(a.values, func(x float64) bool { return !math.IsNaN(x) && !holds(x) })
}

func isWhole(x float64) bool  { return x == math.Trunc(x) && math.Abs(x) < math.MaxInt32 }
func isBinary(x float64) bool { return x == 0 || x == 1 }

// classes returns the place of each row's 1. It returns nil unless there is exactly one in each, among zeros.
func (a answers) classes() (labels []int64) {
	if a.columns < 2 || !a.all(isBinary) {
		return nil
	}
	for row := range slices.Chunk(a.values, a.columns) {
		class := slices.Index(row, 1)
		if class < 0 || slices.Contains(row[class+1:], 1) {
			return nil
		}
		labels = append(labels, int64(class))
	}
	return labels
}

func (l *Loader) readAnswers(it item) (answers, error) {
	a, err := l.array(it)
	if err != nil {
		return answers{}, err
	}
	if a.Size() == 0 {
		return answers{}, fmt.Errorf("%v is empty", it)
	}
	values, err := floats(a)
	return answers{values, a.Size() / rowsOf(a)}, err
}

func (l *Loader) readTargets(names ...string) error {
	it, err := l.find(names...)
	if err != nil {
		return err
	}
	a, err := l.readAnswers(it)
	if err == nil {
		err = l.setTargets(a, l.signature.width)
	}
	if err != nil {
		return fmt.Errorf("reading the labels: %w", err)
	}
	return nil
}

// setTargets takes the width of the model's scores, or -1 if that is to follow from the answers.
func (l *Loader) setTargets(a answers, width int) (err error) {
	d := &l.data
	if d.Loss = l.Loss; d.Loss == "" {
		d.Loss = l.guessLoss(a, width)
	}
	if d.Loss == model.CrossEntropy {
		return l.setClasses(a, width)
	}

	if width > 0 && width != a.columns {
		return fmt.Errorf("the model gives %d scores for each %s, and they have %d columns; --loss %s needs as many",
			width, d.Task, a.columns, d.Loss)
	}
	if d.Loss == model.BCEWithLogits {
		hasZeros := slices.Contains(a.values, 0) // Without any, -1 may be the other class.
		for i, x := range a.values {
			if x == -1 && hasZeros {
				a.values[i] = math.NaN()
			}
		}
		if !a.all(func(x float64) bool { return x >= 0 && x <= 1 }) {
			return errors.New("--loss bce needs numbers from 0 to 1")
		}
	}
	if !a.all(func(x float64) bool { return !math.IsInf(x, 0) }) {
		return errors.New("one is infinite")
	}
	if d.Targets, err = ndarray.From(a.values, len(a.values)/a.columns, a.columns); err == nil {
		d.Targets, err = conform(d.Targets, model.Port{DType: l.signature.dtype, Dims: []int{-1, -1}})
	}
	return err
}

func (l *Loader) guessLoss(a answers, width int) model.Loss {
	isBinaryOrMissing := func(x float64) bool { return isBinary(x) || x == -1 }
	switch {
	case a.columns == 1 && (width > 1 || width < 0 && (l.data.Task == Nodes || a.all(isWhole))), a.classes() != nil:
		return model.CrossEntropy
	case a.all(isBinary), a.all(isBinaryOrMissing) && slices.Contains(a.values, 0):
		return model.BCEWithLogits
	case a.all(isWhole):
		l.note(l.source, "the labels are whole numbers, and the model has no score for each class, so they are "+
			"taken for amounts; --loss says otherwise")
	}
	return model.MSE
}

func (l *Loader) setClasses(a answers, width int) error {
	d := &l.data
	if d.Labels = a.classes(); a.columns > 1 && d.Labels == nil {
		return fmt.Errorf("they have %d columns, want a class for each %s, or a row with one 1", a.columns, d.Task)
	}
	for i := 0; a.columns == 1 && i < len(a.values); i++ {
		switch x := a.values[i]; {
		case math.IsNaN(x):
			d.Labels = append(d.Labels, -1)
		case isWhole(x):
			d.Labels = append(d.Labels, int64(x))
		default:
			return fmt.Errorf("entry %d is %v, want a whole number; an amount needs one score and --loss mse", i, x)
		}
	}
	switch classes := d.Classes(); {
	case width == 1:
		return errors.New("the model gives one score, and cross-entropy needs one for each class; try --loss bce")
	case width > 0 && classes > width:
		return fmt.Errorf("the highest is %d, and the model has %d classes, counted from 0", classes-1, width)
	case classes > max(len(d.Labels), 1<<16):
		return fmt.Errorf("want a class, counted from 0, for each %s; the highest is %d", d.Task, classes-1)
	case classes < width && d.Task != Links:
		l.note(l.source, fmt.Sprintf("the model scores %d classes, and the labels have only %d", width, classes))
	}
	return nil
}

// labelled reports for each example whether it has an answer.
func (d *Dataset) labelled() []bool {
	has := make([]bool, d.numExamples())
	for example, label := range d.Labels {
		has[example] = label >= 0
	}
	values, _ := floats(d.Targets) // There are none with labels.
	for i, x := range values {
		example := i / (len(values) / len(has))
		has[example] = has[example] || !math.IsNaN(x)
	}
	return has
}
