def test_loads_in_a_shell_and_in_a_kernel(notebook, kernel):
    for each in (notebook, kernel):
        assert "'shop' seed=1" in each.run("%board shop --seed 1 a={'b': [1, 2]} # it's")
        assert "did you mean '--seed'" in each.fail("%board shop --sed 1")
        each.run("%reload_ext smlab")
