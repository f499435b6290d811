init: align
