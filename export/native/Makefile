# make -C export/native PYTHON=$PWD/.venv/bin/python [BUILD=DIR]
# Python only says where TensorFlow's headers and libraries are: the program does not link it.
PYTHON ?= python3
BUILD ?= ../../build

# libtensorflow_cc registers the ops and the session as it loads, so the linker must not drop it.
$(BUILD)/run_saved_model: run_saved_model.cc
	mkdir -p $(BUILD)
	$(CXX) $< -o $@ -Wl,--no-as-needed \
	  $$(TF_CPP_MIN_LOG_LEVEL=3 $(PYTHON) -c 'from tensorflow import sysconfig as s; \
	  print("-isystem", s.get_include(), *s.get_compile_flags(), *s.get_link_flags(), \
	        "-l:libtensorflow_cc.so.2", "-Wl,-rpath," + s.get_lib())')
