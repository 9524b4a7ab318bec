def starter() -> None:
    """Build the ready-made model, encoder and vectors from open data, once.

    It downloads 950 MB, and takes 7 to 20 minutes. Its labels are WordNet senses, not PDEV's.
    """
    from cpa.report.terminal import print_status
    from cpa.starter import build, get_starter_directory

    model = build()
    verb_count, sense_count = (
        len(model.classifier.inventory.searchable_verbs),
        model.patterns["pattern"].n_unique(),
    )
    print_status(
        f"The starter is in {get_starter_directory()}: "
        f"{verb_count:,} verbs, {sense_count:,} senses."
    )
    print_status(f"Its labels are WordNet senses, not PDEV patterns.\n\n{model.credits}\n")
    print_status('Try: cpa tag --text "She fired the manager."')
