/* `cairn push`. The work is done by cairn-push, so that cairn itself links no network code. */
#pragma once

int push_main(int argc, char **argv);
