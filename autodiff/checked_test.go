package autodiff_test

import _ "github.com/edgewise/edgewise/internal/testutil/checked"
