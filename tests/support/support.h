/* All that a test of behaviour needs. */
#pragma once

#include "checks.h"
#include "cleanup.h"
#include "naive.h"
#include "operand.h"
#include "programs.h"
#include "suite.h"
