add_script_test(mpi check-in-vm $<TARGET_FILE:doze_transport_tests> ${operation_tests_filter}
                $<TARGET_FILE:doze_stress>)
