/* cairn symbolize. */
#pragma once

int symbolize_main(int argc, char **argv);
