/* The connectors that the command comes with. */
#pragma once

#include "weir.h"

/* Registers kafka://, mqtt://, mqtts://, http:// and https://. No library is loaded until one is used. */
WeirStatus connect_register(WeirConnection *connection, WeirError *error);
