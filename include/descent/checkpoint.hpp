#pragma once

// `save` and `load`.

#include "descent/io/checkpoint.hpp"
