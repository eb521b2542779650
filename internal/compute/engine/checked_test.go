package engine

import _ "github.com/edgewise/edgewise/internal/testutil/checked"
