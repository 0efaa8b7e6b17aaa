// Runs gr-iridium's burst tagger on a file, and prints its count of bursts and the CPU-seconds that it took.
// Arguments: the file of complex floats, its rate, the FFT size, the threshold in dB, and the hang time in samples.
#include <gnuradio/blocks/file_source.h>
#include <gnuradio/blocks/null_sink.h>
#include <gnuradio/top_block.h>
#include <iridium/fft_burst_tagger.h>

#include <ctime>
#include <iostream>

int main(int, char** argv)
{
    const int rate = atoi(argv[2]), size = atoi(argv[3]), hang = atoi(argv[5]), burst_width_hz = 200000;
    auto tagger = gr::iridium::fft_burst_tagger::make(
        433.92e6, size, rate, size, hang, burst_width_hz, 0, 2 * rate, atof(argv[4]), 512, true);
    auto graph = gr::make_top_block("tagger");
    graph->connect(gr::blocks::file_source::make(sizeof(gr_complex), argv[1]), 0, tagger, 0);
    graph->connect(tagger, 0, gr::blocks::null_sink::make(sizeof(gr_complex)), 0);
    const double started = clock();
    graph->run();
    std::cout << tagger->get_n_tagged_bursts() << " " << (clock() - started) / CLOCKS_PER_SEC << std::endl;
}
