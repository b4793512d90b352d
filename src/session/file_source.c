#include "session/file_source.h"

#include "base/log.h"

/* Files that people bring by mistake. */
static const struct {
	const char *magic, *kind, *remedy;
} foreign_formats[] = {
	{ "\x1f\x8b", "gzip data, such as a pprof profile",
	  "if it holds a recording, pipe it through zcat" },
	{ "\x28\xb5\x2f\xfd", "compressed with zstd", "pipe it through zstdcat" },
	{ "\xfd\x37zXZ", "compressed with xz", "pipe it through xzcat" },
	{ "\177ELF", "a program, not a recording", "profile it with `lbrstack record -- PROGRAM`" },
	{ "\xff\xfe", "UTF-16 text", "convert it with `iconv -f UTF-16 -t UTF-8`" },
	{ "\xfe\xff", "UTF-16 text", "convert it with `iconv -f UTF-16 -t UTF-8`" },
	{ "2ELIFREP", "a big-endian perf.data file, which lbrstack cannot read",
	  "fold the output of `perf script` and read that" },
	{ "PERFFILE", "a perf.data file of version 1, which lbrstack cannot read",
	  "fold the output of `perf script` and read that" },
};

static int refuse_foreign_format(struct input *input, struct error *err)
{
	const struct cursor ahead = input_peek(input, sizeof(uint64_t));

	if (input_check(input, err))
		return err->code;
	if (!ahead.left)
		return error_set(err, -ENODATA,
				 "%s is empty; make a recording with `lbrstack record`",
				 input->name);
	for (size_t i = 0; i < COUNT_OF(foreign_formats); i++)
		if (input_starts_with(input, foreign_formats[i].magic))
			return error_set(err, -EBADMSG, "%s is %s; %s", input->name,
					 foreign_formats[i].kind, foreign_formats[i].remedy);
	return 0;
}

static int open_recording(struct file_source *source, struct error *err)
{
	recording_reader_free(take_pointer(source->recording));
	source->run = (struct run){ 0 };
	return recording_reader_open(&source->input, source->session->catalog, &source->run,
				     &source->recording, err);
}

int file_source_open(struct file_source *source, struct session *session, const char *path,
		     struct error *err)
{
	*source = (struct file_source){ .session = session };
	if (input_open(&source->input, path, err) || refuse_foreign_format(&source->input, err))
		return err->code;
	if (recording_is_ahead(&source->input))
		return open_recording(source, err);
	if (perf_data_is_ahead(&source->input)) {
		source->perf = (struct perf_source){ session, &source->run };
		return perf_reader_open(&source->input, session->catalog, &source->run,
					&source->perf.reader, err);
	}
	source->folded = (struct folded_reader){ &source->input, session->catalog };
	return 0;
}

void file_source_close(struct file_source *source)
{
	if (!source->session)
		return;
	recording_reader_free(source->recording);
	perf_source_deinit(&source->perf);
	folded_reader_deinit(&source->folded);
	input_close(&source->input);
	*source = (struct file_source){ 0 };
}

int file_source_read(struct file_source *source, const struct sample_sink *sink, struct error *err)
{
	if (source->recording)
		return recording_reader_read(source->recording, sink, err);
	if (source->perf.reader)
		return perf_source_read(&source->perf, sink, err);
	return folded_reader_read(&source->folded, sink, err);
}

int file_source_continue(struct file_source *source, struct error *err)
{
	if (!source->recording || !input_peek(&source->input, 1).left)
		return 0;
	if (recording_is_ahead(&source->input))
		return open_recording(source, err) ? err->code : 1;
	log_notice("%s has other bytes after its recording, which are ignored", source->input.name);
	return 0;
}
