package train

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/edgewise/edgewise/cmd/edgewise/internal/binding"
	"github.com/edgewise/edgewise/cmd/edgewise/internal/dataset"
	"github.com/edgewise/edgewise/model"
	"github.com/edgewise/edgewise/ndarray"
)

// labels holds what the model should give for each example.
type labels struct {
	// classes has each example's class for cross-entropy, and a negative number for an example without a label.
	classes []int64
	// targets has a row for each example otherwise, with NaN for what is missing.
	targets *ndarray.Array
	// names has the classes' names, unless the classes are only numbered.
	names []string
	// missing counts the examples without a label.
	missing int
}

// Classes returns the number of classes, for cross-entropy.
func (l *labels) Classes() int { return max(int(slices.Max(l.classes))+1, len(l.names)) }

// Width returns the number of scores that an example needs.
func (l *labels) Width() int {
	if l.classes != nil {
		return l.Classes()
	}
	return l.targets.Shape()[1]
}

func (l *labels) String() (text string) {
	if l.classes != nil || l.names != nil {
		text = fmt.Sprintf(", %d classes", max(l.Width(), len(l.names)))
	}
	if l.names != nil {
		text += fmt.Sprintf(" (%s)", dataset.Listed(l.names))
	}
	if l.missing > 0 {
		text += fmt.Sprintf(", %d labels missing", l.missing)
	}
	return text
}

// of returns the classes or the targets of some examples.
func (l *labels) of(examples []int) (*ndarray.Array, error) {
	if l.classes != nil {
		return ndarray.From(dataset.Pick(l.classes, examples))
	}
	return ndarray.Take(l.targets, examples)
}

// answers are labels as numbers, with a row for each example and NaN for what is missing.
type answers struct {
	values  []float64
	columns int
	// names is set if the values are places among these.
	names []string
}

// unlabelledWords mark an example without a label, as a blank does.
var unlabelledWords = []string{"unknown", "unlabeled", "unlabelled", "missing"}

func answersIn(c *dataset.Column) (answers, error) {
	if c.Values.Size() == 0 {
		return answers{}, fmt.Errorf("%s is empty", c.Source)
	}
	values, err := dataset.Floats(c.Values)
	if err != nil {
		return answers{}, err
	}
	a := answers{values: values, columns: c.Width()}
	if c.Values.DType() == ndarray.I64 { // Floats have NaN already, and perhaps only in some columns.
		for _, row := range c.Blank {
			copy(values[row*a.columns:], slices.Repeat([]float64{math.NaN()}, a.columns))
		}
	}
	if c.Words == nil {
		return a, nil
	}
	return a.fromWords(c)
}

// fromWords numbers the words in sorted order.
func (a answers) fromWords(c *dataset.Column) (answers, error) {
	classes := make([]float64, len(c.Words))
	amounts := make([]float64, len(c.Words))
	spellings := map[string]string{}
	for i, word := range c.Words {
		classes[i] = math.NaN()
		amounts[i] = math.NaN()
		folded := strings.ToLower(word)
		if slices.Contains(unlabelledWords, folded) {
			continue
		}
		if other, isKnown := spellings[folded]; isKnown && len(word) > 1 {
			return a, fmt.Errorf("%s has both %.40q and %.40q; write one class in one way", c.Source, other, word)
		}
		spellings[folded] = word
		classes[i] = float64(len(a.names))
		a.names = append(a.names, word)
		if x, err := strconv.ParseFloat(word, 64); err == nil {
			amounts[i] = x
		}
	}

	numbers, words, word := 0, 0, ""
	for _, place := range a.values {
		switch {
		case math.IsNaN(place) || math.IsNaN(classes[int(place)]):
		case math.IsNaN(amounts[int(place)]):
			words++
			word = c.Words[int(place)]
		default:
			numbers++
		}
	}
	const numbersPerTypo, mostNumberedClasses = 10, 20
	if words > 0 && numbers > numbersPerTypo*words {
		return a, fmt.Errorf("%s holds numbers, but also %.40q; leave a missing label blank", c.Source, word)
	}
	if words == 0 && len(a.names) > mostNumberedClasses { // The column is text only because some labels are unknown.
		classes = amounts
		a.names = nil
	}
	for i, place := range a.values {
		if !math.IsNaN(place) {
			a.values[i] = classes[int(place)]
		}
	}
	return a, nil
}

func (a answers) all(holds func(x float64) bool) bool {
	return !slices.ContainsFunc(a.values, func(x float64) bool { return !math.IsNaN(x) && !holds(x) })
}

func isWhole(x float64) bool  { return x == math.Trunc(x) && math.Abs(x) < math.MaxInt32 }
func isBinary(x float64) bool { return x == 0 || x == 1 }
func isSign(x float64) bool   { return x == -1 || x == 1 }

// fromSigns takes -1 and 1 for two classes. Were -1 missing, only one class would be left.
func (a answers) fromSigns() answers {
	if a.names != nil || !a.all(isSign) || !slices.Contains(a.values, -1) {
		return a
	}
	for i, x := range a.values {
		a.values[i] = max(x, 0)
	}
	if a.columns == 1 {
		a.names = []string{"-1", "1"}
	}
	return a
}

func (a answers) blankMinusOnes() {
	for i, x := range a.values {
		if x == -1 {
			a.values[i] = math.NaN()
		}
	}
}

// oneHot returns the place of each row's 1, or -1 for a blank row. It returns nil unless each row has exactly one.
func (a answers) oneHot() (classes []int64) {
	if a.columns < 2 || !a.all(isBinary) {
		return nil
	}
	for row := range slices.Chunk(a.values, a.columns) {
		class := slices.Index(row, 1)
		isBlank := class < 0 && !slices.Contains(row, 0)
		if !isBlank && (class < 0 || slices.Contains(row[class+1:], 1)) {
			return nil
		}
		classes = append(classes, int64(class))
	}
	return classes
}

func isRegression(loss model.Loss) bool { return loss == model.MSE || loss == model.L1 }

func (p *Problem) setLabels(a answers) error {
	if !isRegression(p.Loss) {
		a = a.fromSigns()
	} else if a.names != nil {
		return fmt.Errorf("they are words such as %.40q, and --loss %s needs numbers", a.names[0], p.Loss)
	}
	p.names = a.names
	if p.Loss == "" {
		p.Loss = p.guessLoss(a)
	}
	if p.Loss == model.CrossEntropy {
		return p.setClasses(a)
	}
	return p.setTargets(a)
}

func (p *Problem) guessLoss(a answers) model.Loss {
	width := p.width()
	isBinaryOrMissing := func(x float64) bool { return isBinary(x) || x == -1 }
	switch {
	case a.columns == 1 && (width > 1 || width < 0 && (p.Task == Nodes || a.all(isWhole))), a.oneHot() != nil:
		return model.CrossEntropy
	case a.all(isBinaryOrMissing):
		return model.BCEWithLogits
	case a.names != nil:
		return model.CrossEntropy
	case a.all(isWhole):
		p.note(p.data.Catalog.Path, "the labels are whole numbers, and the model has no score for each class, so they "+
			"are taken for amounts; --loss says otherwise")
	}
	return model.MSE
}

func (p *Problem) setClasses(a answers) error {
	p.classes = a.oneHot()
	if a.columns > 1 && p.classes == nil {
		return fmt.Errorf("they have %d columns, want a class for each %s, or a row with one 1", a.columns, p.Task)
	}
	for i := 0; a.columns == 1 && i < len(a.values); i++ {
		switch x := a.values[i]; {
		case math.IsNaN(x):
			p.classes = append(p.classes, -1)
		case isWhole(x):
			p.classes = append(p.classes, int64(x))
		default:
			return fmt.Errorf("entry %d is %v, want a whole number; an amount needs one score and --loss mse", i, x)
		}
	}

	switch classes, width := p.Classes(), p.width(); {
	case width == 1 && p.names != nil:
		return fmt.Errorf("they have the classes %s, and the model gives one score for each %s; "+
			"--label-col names another column, or none", dataset.Listed(p.names), p.Task)
	case width == 1:
		return errors.New("the model gives one score, and cross-entropy needs one for each class; try --loss bce")
	case width > 0 && classes > width && p.names != nil:
		return fmt.Errorf("they have the %d classes %s, and the model has %d", classes, dataset.Listed(p.names), width)
	case width > 0 && classes > width:
		return fmt.Errorf("the highest is %d, and the model has %d classes, counted from 0", classes-1, width)
	case classes > max(len(p.classes), 1<<16):
		return fmt.Errorf("want a class, counted from 0, for each %s; the highest is %d", p.Task, classes-1)
	case classes < width && p.Task != Links:
		p.note(p.data.Catalog.Path, "the model scores %d classes, and the labels have only %d", width, classes)
	}
	return nil
}

func (p *Problem) setTargets(a answers) (err error) {
	if width := p.width(); width > 0 && width != a.columns {
		return fmt.Errorf("the model gives %d scores for each %s, and they have %d columns; --loss %s needs as many",
			width, p.Task, a.columns, p.Loss)
	}
	if !isRegression(p.Loss) {
		a.blankMinusOnes()
		if !a.all(func(x float64) bool { return x >= 0 && x <= 1 }) {
			return fmt.Errorf("--loss %s needs numbers from 0 to 1", p.Loss)
		}
	}
	if !a.all(func(x float64) bool { return !math.IsInf(x, 0) }) {
		return errors.New("one is infinite")
	}

	matrix := &dataset.Column{Source: "the targets"}
	matrix.Values, err = ndarray.From(a.values, len(a.values)/a.columns, a.columns)
	if err != nil {
		return err
	}
	p.targets, err = binding.Fit(matrix, model.Port{DType: p.trained().DType, Dims: []int{-1, -1}})
	return err
}

// strata returns for each example a number that equal labels share, or -1 if it has none. Amounts all have 0.
func (p *Problem) strata() []int {
	if p.classes != nil {
		strata := dataset.Recast[int](p.classes)
		for i, class := range strata {
			strata[i] = max(class, -1)
		}
		return strata
	}
	values, _ := dataset.Floats(p.targets) // They have just been made from as many.
	width := p.Width()
	strata := slices.Repeat([]int{-1}, len(values)/width)
	for i, x := range values {
		switch example := i / width; {
		case math.IsNaN(x):
		case width == 1 && !isRegression(p.Loss) && x > 0.5:
			strata[example] = 1
		default:
			strata[example] = 0
		}
	}
	return strata
}

// hasClasses reports whether each example has one of several classes.
func (p *Problem) hasClasses() bool {
	return p.classes != nil || !isRegression(p.Loss) && p.Width() == 1
}

// checkClasses refuses labels of one class, which any model gets right.
func (p *Problem) checkClasses() error {
	if !p.hasClasses() || p.drawsNegatives() {
		return nil
	}
	strata := p.strata()
	only := strconv.Itoa(strata[p.Parts[Training][0]])
	if p.names != nil {
		only = p.names[strata[p.Parts[Training][0]]]
	}
	switch {
	case isUniform(slices.Concat(p.Parts[:]...), strata):
		return fmt.Errorf("the labels have only one class, %.40s, so there is nothing to tell apart; "+
			"blanks, and -1 beside other classes, count as missing", only)
	case isUniform(p.Parts[Training], strata):
		p.note(p.data.Catalog.Path, "training has only the class %.40s, so the model cannot learn the others", only)
	}
	return nil
}
